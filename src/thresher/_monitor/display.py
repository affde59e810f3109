"""What `progress` hands to the terminal or the notebook that draws it."""

from typing import NamedTuple, Protocol


class Bar(NamedTuple):
    label: str
    state: str  # waiting, running, done or stopped
    fraction: float
    tasks: str
    rate: str
    time: str


class Display(Protocol):
    def draw(self, rows: list[Bar]) -> None: ...

    def finish(self, rows: list[Bar]) -> None:
        """No job is running. `draw` may be called again for later ones."""
