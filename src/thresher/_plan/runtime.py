"""What a running attempt offers to the operators of its stage."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from thresher._lift import TaskCode
from thresher._settings import Settings
from thresher._shuffle.workspace import Workspace


class Guard(Protocol):
    """Sets bad records aside. An attempt has one only when `thresher.skipBadRecords` is above zero."""

    def apply(self, func: Callable[[Any], Iterable[Any]], records: Iterable[Any]) -> Iterator[Any]:
        """All that `func` gives for each record, leaving out the records on which it raises or kills the process."""

    def set_aside(self, record: object, error: str) -> None:
        """Counts and saves a bad record that the caller found. Raises once there are too many."""


class Runtime:
    """One per attempt."""

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        *,
        stage: int = 0,
        partition: int = 0,
        attempt: int = 0,
        attempt_id: int = 0,
        properties: Mapping[str, str] | None = None,
        files: str = "",
        guard: Guard | None = None,
    ) -> None:
        self.settings = settings
        self.workspace = workspace
        self.report = workspace.report
        self.stage = stage
        self.partition = partition
        self.attempt = attempt  # counts this task's attempts from 0
        self.attempt_id = attempt_id  # unique among all attempts of the driver
        self.properties = properties or {}
        self.files = files  # the folder on this node that holds the side files
        self.guard = guard
        self.code = TaskCode()
        # The split being read, set by its source; `str()` of it names the file.
        self.split: Any = None
        # Where in the file the latest record began. Kept only under a guard.
        self.position: int | None = None
        # What the stage's operators have raised. A user's function further on may have caught it.
        self.raised: list[BaseException] = []
        # Updates by accumulator id, handed to the driver if this attempt wins.
        self.accumulators: dict[int, Any] = {}


# The attempt that this process is running, or None on the driver.
current: Runtime | None = None
