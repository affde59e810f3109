"""What passes between the driver and a worker. All of it pickles plainly, and what is the user's stays in bytes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from thresher._events import Activity, Frame, Processed, SkippedRecord
from thresher._plan.shares import Reported
from thresher._shuffle.fetch import Location
from thresher._shuffle.outputs import Stored


class SideFile(NamedTuple):
    name: str  # in the folder of side files
    distributed: str  # the name under which the driver distributed its content
    unpack: bool
    importable: bool


class LogSettings(NamedTuple):
    """How the driver's logging is set up."""

    levels: Mapping[str, int]  # by the name of the logger
    disabled: int
    handlers: frozenset[tuple[str, str, object]]  # the logger, the class and the file or descriptor of each


class Context(NamedTuple):
    """The environment that a job's tasks run in."""

    settings: Mapping[str, str]
    hadoop: Mapping[str, str]  # see `Settings.hadoop`
    setups: Sequence[bytes]  # pickled callables, each called once per worker
    scopes: Sequence[bytes]  # each a pickled `Scope`, outermost first
    files: Sequence[SideFile]
    logging: LogSettings
    # These three are the driver's own, and are left empty for workers on other machines.
    paths: Sequence[str]
    cwd: str | None
    environ: Mapping[str, str] | None


class Assignment(NamedTuple):
    """One attempt. A slot is sent each context and program once."""

    attempt: int  # this id and those after it are its partitions'
    stage: int
    partitions: range
    may_hand_back: bool  # the partitions that it has not begun, if it is slow
    number: int
    output: Location
    stores: bool
    task: bytes  # the pickled recipes and selections
    properties: Mapping[str, str]
    poison: Mapping[tuple[int, int], str] | None  # guarded calls that have killed workers, and how
    context: Context | None
    program: bytes | None
    forget: int | None  # a stage whose program the worker can let go of


class Sample(NamedTuple):
    """One look at what a task is doing, which stands for the `seconds` since the last."""

    stage: int
    activity: Activity
    frames: tuple[Frame, ...]
    waiting: bool
    seconds: float


class Figures(NamedTuple):
    """A running attempt's, so far."""

    counters: dict[str, int]
    user_counters: dict[tuple[str, str], int]
    status: str
    processed: Processed


class Beat(NamedTuple):
    """A running attempt's sign of life."""

    attempt: int
    worked: bool  # the worker, or a command that it runs, has used a processor since the last beat
    progressed: bool  # the worker itself has, or the attempt's figures have changed
    figures: Figures | None = None  # only if changed
    samples: Sequence[Sample] = ()
    kept: int = 0  # how many of its partitions it will compute, if known


class Delivery(NamedTuple):
    """Part of a running attempt's result. It counts only if the attempt wins."""

    attempt: int
    blocks: list[tuple[int, bytes]]  # each after its partition


class Logged(NamedTuple):
    """A record that a running attempt has logged."""

    attempt: int
    line: str
    fields: Mapping[str, object]


class Details(NamedTuple):
    """For the attributes of `JobFailed`."""

    record: bytes | None  # pickled
    file: str | None
    position: int | None
    cause: bytes | BaseException  # pickled, unless the task ran in the driver's process


class Failure(NamedTuple):
    text: str
    error: bytes | None = None  # a pickled ThresherError, which reaches the caller as it is
    lost: Sequence[Location] = ()  # stored inputs that could not be read
    fault: bool = False  # whether it is the node's doing rather than the task's
    details: Details | None = None


class Result(NamedTuple):
    """The end of an attempt that its worker survived."""

    attempt: int
    failure: Failure | None
    stored: Stored | None
    partitions: int  # how many it began, so that a failure is the last one's
    # If the stage does not store: the blocks that were not in a `Delivery`, each after its partition. A partition has
    # one, its pickled value, unless the sink gave `Streamed`.
    blocks: Sequence[tuple[int, bytes | memoryview]]
    is_streamed: bool
    accumulators: Sequence[bytes]  # pickled, for each partition that added to any
    counters: dict[str, int]
    user_counters: dict[tuple[str, str], int]
    notes: list[dict[str, Any]]
    skipped: list[SkippedRecord]
    status: str
    side_files: Sequence[tuple[str, Any]] = ()
    samples: Sequence[Sample] = ()  # those that no beat has carried
    shares: Sequence[Reported] = ()
