"""What is wanted and what it waits for.

Jobs, shuffles and tasks are all goals. A job needs its result tasks, a shuffle needs its map tasks, and a task needs
whole shuffles and single cached partitions. A goal is wanted while it is not done and a wanted goal needs it, so
running a job, recovering from a loss and cancelling are one mechanism. Nothing here recurses or looks past a goal
that is done.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from thresher._shuffle.fetch import Location
from thresher._shuffle.outputs import Stored

# Names the call of a user's function that a worker died in.
Mark = tuple[int, int]


class Inputs(NamedTuple):
    shuffles: Sequence[int] = ()  # stages, all of whose outputs the task needs
    cached: Sequence[tuple[int, int]] = ()  # single outputs, by stage and partition
    hosts: Sequence[str] = ()  # where its splits are cheap to read
    size: int = 0  # of its splits, in bytes


class Plans(Protocol):
    """The stages, by id. Answers never change."""

    def partitions(self, stage: int) -> int: ...
    def parents(self, stage: int) -> Iterable[int]: ...
    def inputs(self, stage: int, partition: int) -> Inputs: ...


class StageState:
    def __init__(self, stage: int, partitions: int, stores: bool) -> None:
        self.id = stage
        self.partitions = partitions
        self.stores = stores
        self.tasks: dict[int, Task] = {}
        self.shuffle: Shuffle | None = None
        self.wanted = 0  # tasks
        self.finished = 0  # tasks that are done
        self.pins = 0  # wanted goals that need this stage's tasks or its shuffle
        self.durations: deque[float] = deque(maxlen=51)  # of the latest winning attempts
        self.longest_pause = 0.0  # that a winning attempt made
        self.served_partly = False  # whether a job over some partitions only has finished by reading it


class Goal:
    __slots__ = ("done", "missing", "needs", "wanted")

    def __init__(self) -> None:
        self.done = False
        self.wanted = False
        self.needs: Sequence[Need] = ()
        self.missing = 0  # while wanted: the needs that are not done


class JobGoal(Goal):
    __slots__ = ("id", "stage")

    def __init__(self, job: int, stage: StageState, tasks: Sequence[Task]) -> None:
        super().__init__()
        self.id, self.stage, self.needs = job, stage, tasks

    @property
    def partial(self) -> bool:
        return len(self.needs) < self.stage.partitions


class Need(Goal):
    __slots__ = ("job", "readers", "stage", "waiters")

    def __init__(self, stage: StageState) -> None:
        super().__init__()
        self.stage = stage
        self.job: JobGoal | None = None  # on whose behalf it was last wanted
        # Dicts serve as sets wherever order could leak into a decision.
        self.waiters: dict[Goal, None] = {}  # the wanted goals that need it, done or not
        self.readers: dict[Task, None] = {}  # the tasks that have been given its present content


class Shuffle(Need):
    __slots__ = ("outputs", "shares")

    def __init__(self, stage: StageState) -> None:
        super().__init__(stage)
        self.done = stage.partitions == 0
        self.outputs: Sequence[Stored] = ()  # a new list each time it is done
        self.shares: Counter[str] = Counter()  # bytes by node


class Troubles:
    """What has gone wrong with a task since it was last wanted."""

    def __init__(self) -> None:
        self.errors = 0
        self.faults = 0
        self.backups = 0
        self.nodes: dict[str, None] = {}  # where it failed
        self.unreadable: Counter[Task] = Counter()  # by the task whose output it could not read
        self.suspect: Mark | None = None


class Task(Need):
    __slots__ = (
        "attempts",
        "digest",
        "hosts",
        "output",
        "partition",
        "places",
        "poison",
        "size",
        "started",
        "ticket",
        "troubles",
        "wins",
    )

    def __init__(self, stage: StageState, partition: int) -> None:
        super().__init__(stage)
        self.partition = partition
        self.hosts: Sequence[str] = ()
        self.size = -1  # until its inputs have been looked up
        self.places: Sequence[str] = ()  # the hosts and nodes that it would rather run on
        self.ticket = 0  # not zero while it is queued for a slot
        self.attempts: tuple[Attempt, ...] = ()
        self.started = 0
        self.wins = 0
        self.output: Stored | None = None
        self.digest: int | None = None  # outlives the output, so that a differing rerun is noticed
        self.troubles: Troubles | None = None
        self.poison: Mapping[Mark, str] | None = None  # calls that kill the worker, and how

    def troubled(self) -> Troubles:
        self.troubles = self.troubles or Troubles()
        return self.troubles


class Attempt:
    def __init__(self, attempt: int, task: Task, job: int, slot: int, node: str, local: bool, now: float) -> None:
        self.id = attempt
        self.task = task
        self.job = job
        self.stage = task.stage.id
        self.partition = task.partition
        self.number = task.started
        self.slot = slot
        self.node = node
        self.backup = bool(task.attempts)
        self.locality: Literal["local", "remote", "any"] = "local" if local else "remote" if task.places else "any"
        # "timed out" and "killed" attempts hold their slots until those are reported lost.
        self.state: Literal["running", "timed out", "killed", "ended"] = "running"
        self.why = ""  # it timed out or was killed
        self.started_at = self.heard_at = self.worked_at = self.progressed_at = now
        self.longest_pause = 0.0

    @property
    def output(self) -> Location:
        return Location(self.node, f"{self.stage}-{self.partition}-{self.id}.blocks")


class Graph:
    """Keeps `wanted`, `waiters` and `missing` true, and lists in `changed` the goals for the scheduler to look at."""

    def __init__(self, plans: Plans) -> None:
        self.plans = plans
        self.stages: dict[int, StageState] = {}
        # Goals that have become wanted or unwanted, or whose `missing` has reached or left zero.
        self.changed: deque[Goal] = deque()

    def stage(self, stage: int, stores: bool = True) -> StageState:
        if stage not in self.stages:
            self.stages[stage] = StageState(stage, self.plans.partitions(stage), stores)
        return self.stages[stage]

    def task(self, stage: StageState, partition: int) -> Task:
        if partition not in stage.tasks:
            stage.tasks[partition] = Task(stage, partition)
        return stage.tasks[partition]

    def want(self, root: Goal, job: JobGoal | None) -> None:
        root.wanted = True
        pending = deque([root])
        while pending:
            goal = pending.popleft()
            if isinstance(goal, Need):
                goal.job = job
                self._look_up_needs(goal)
            if isinstance(goal, Task):
                goal.stage.wanted += 1
            goal.missing = 0
            for need in goal.needs:
                need.waiters[goal] = None
                need.stage.pins += 1
                if not need.done:
                    goal.missing += 1
                    if not need.wanted:
                        need.wanted = True
                        pending.append(need)
            if not goal.missing:
                self.changed.append(goal)

    def abandon(self, root: Goal) -> None:
        """Stops wanting `root`, and whatever only it was waiting for."""
        root.wanted = False
        pending = [root]
        while pending:
            goal = pending.pop()
            if isinstance(goal, Task):
                goal.stage.wanted -= 1
                self.changed.append(goal)
            for need in goal.needs:
                del need.waiters[goal]
                need.stage.pins -= 1
                if need.wanted and not need.waiters:
                    need.wanted = False
                    pending.append(need)

    def finish(self, need: Need) -> None:
        self.abandon(need)
        need.done = True
        for waiter in need.waiters:
            waiter.missing -= 1
            if not waiter.missing:
                self.changed.append(waiter)

    def undo(self, task: Task) -> None:
        """The task's result is gone. It is wanted again if anything waits for it, or for its shuffle."""
        for need in (task, task.stage.shuffle):
            if need and need.done:
                need.done = False
                for waiter in need.waiters:
                    waiter.missing += 1
                    if waiter.missing == 1:
                        self.changed.append(waiter)
                if need.waiters:
                    self.want(need, need.job)

    def jobs_waiting_for(self, need: Need) -> Iterator[JobGoal]:
        seen: set[Goal] = {need}
        pending = [need]
        while pending:
            for waiter in pending.pop().waiters:
                if waiter not in seen:
                    seen.add(waiter)
                    if isinstance(waiter, Need):
                        pending.append(waiter)
                    elif isinstance(waiter, JobGoal):
                        yield waiter

    def forget(self, stage: StageState) -> None:
        del self.stages[stage.id]
        for task in stage.tasks.values():
            for need in task.needs:
                need.readers.pop(task, None)
            task.job = None
        stage.tasks.clear()

    def _look_up_needs(self, need: Need) -> None:
        if isinstance(need, Shuffle) and not need.needs:
            need.needs = [self.task(need.stage, partition) for partition in range(need.stage.partitions)]
        elif isinstance(need, Task) and need.size < 0:
            shuffles, cached, need.hosts, need.size = self.plans.inputs(need.stage.id, need.partition)
            needs: list[Need] = [self._shuffle(self.stage(stage)) for stage in shuffles]
            needs += [self.task(self.stage(stage), partition) for stage, partition in cached]
            need.needs = tuple(dict.fromkeys(needs))

    def _shuffle(self, stage: StageState) -> Shuffle:
        stage.shuffle = stage.shuffle or Shuffle(stage)
        return stage.shuffle
