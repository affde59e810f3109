"""What the driver expects of a backend.

A node has a scratch folder and any number of slots. A slot is one worker process, with a `_task.worker.Worker` in it,
started under PYTHONHASHSEED=0. Slots are numbered by the backend, and a number is never used twice.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from thresher._task.messages import Assignment, Beat, Delivery, Logged, Result


class NodeJoined(NamedTuple):
    """Comes before any of the node's slots."""

    node: str
    hosts: Sequence[str]  # its names and addresses, as a file system would give them for a split


class NodeLost(NamedTuple):
    """Its files and slots are gone. Nothing more need be reported of them, and whatever is, is ignored."""

    node: str


class SlotJoined(NamedTuple):
    """The worker is ready for an assignment."""

    slot: int
    node: str
    pid: int
    memory: int  # a task's budget there


class SlotLost(NamedTuple):
    """The worker and its commands are dead: it crashed, was killed, or was idle and has been given back."""

    slot: int
    reason: str  # such as "its worker was killed by SIGSEGV"
    mark: tuple[int, int] | None = None  # from `_task.skipping.take_mark`


class Printed(NamedTuple):
    """Whole lines from the worker's standard output and error. They come before the end of their attempt."""

    slot: int
    text: str


class Reported(NamedTuple):
    """Beats must keep coming from a busy worker even if it cannot send them itself; see `_task.heartbeat`."""

    slot: int
    message: Beat | Delivery | Logged | Result


class Warned(NamedTuple):
    topic: str
    text: str


Signal: TypeAlias = NodeJoined | NodeLost | SlotJoined | SlotLost | Printed | Reported | Warned


class Backend(Protocol):
    """Called from the driver's one thread, except where noted. `start`, `kill` and the like never block."""

    # The default parallelism.
    slots: int
    # Whether workers run on this machine, and so take on the driver's `sys.path`, folder and environment.
    local: bool

    def poll(self, timeout: float | None) -> list[Signal]:
        """Waits for something to happen, for `wake`, or for the timeout. An exception fails every job for good."""

    def wake(self) -> None:
        """Ends the present or the next `poll`. Any thread may call it, even from a signal handler or a finalizer."""

    def start(self, slot: int, assignment: Assignment) -> None:
        """The slot is idle. A `Result` follows, or its loss."""

    def kill(self, slot: int) -> None:
        """`SlotLost` must follow soon, even if the node does not answer: jobs wait for it. Then replace the slot."""

    def remove(self, node: str, names: Sequence[str]) -> None:
        """Deletes files from a node's scratch folder. They may not exist."""

    def demand(self, slots: int, holders: Collection[str]) -> None:
        """How many slots could be busy now, and a live view of the nodes whose files are still needed."""

    def distribute(self, name: str) -> None:
        """Lets every node `WorkerNode.obtain` this file of the driver's scratch folder. Called on users' threads."""

    def withdraw(self, name: str) -> None:
        """Deletes the nodes' copies of a distributed file. The driver deletes its own."""

    def unseen(self, paths: Mapping[str, int | None]) -> tuple[str, str] | None:
        """A node, and a path that is missing there or has another size than the one given. Called on users' threads."""

    def close(self) -> None:
        """Ends every worker and deletes every node's scratch folder but the driver's."""
