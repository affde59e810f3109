"""What the driver tells an agent, and what a worker asks of one. Slots go by the agent's own numbers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from thresher._shuffle.fetch import Read
from thresher._task.messages import Assignment

# An agent answers its listener at least this often, which shows that it is alive.
LISTEN_SECONDS = 2


class Start(NamedTuple):
    slot: int
    assignment: Assignment


class Kill(NamedTuple):
    slot: int


class Resize(NamedTuple):
    """How many workers to keep alive. It kills none."""

    slots: int


class Remove(NamedTuple):
    names: Sequence[str]


class Learn(NamedTuple):
    """Changes to what every agent knows: a node's name gives its agent, and a distributed file's name its pieces."""

    added: Mapping[str, Any]
    gone: Collection[str]


class Close(NamedTuple):
    pass


Command: TypeAlias = Start | Kill | Resize | Remove | Learn | Close


class Fetch(NamedTuple):
    """Answered with a payload for each node."""

    reads: Mapping[str, Sequence[Read]]  # by node


class Obtain(NamedTuple):
    name: str


class Deliver(NamedTuple):
    """Bytes to append to a file on the driver's machine. They get there before the attempt's result."""

    path: str
    data: bytes


Request: TypeAlias = Fetch | Obtain | Deliver
