"""`SparkContext`: starting jobs, labelling them by thread, and cancelling them."""

from __future__ import annotations

import functools
import gc
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, TypeVar
from weakref import WeakSet

from thresher._rdd.api.lineage import bound_nesting, check_function, unplanned
from thresher._rdd.api.status import GROUP, StatusTracker
from thresher._rdd.tasks import sinks
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._driver import Driver, JobHandle, Shared
    from thresher._plan.dataset import Dataset
    from thresher._plan.stages import Sink
    from thresher._rdd.api.checkpoints import Checkpoint
    from thresher._rdd.api.context import SparkContext
    from thresher._rdd.api.rdd import RDD

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

# Spark keeps a thread's labels among its local properties, where scripts also read and clear them.
_DESCRIPTION = "spark.job.description"
_INTERRUPT = "spark.job.interruptOnCancel"
_TAGS = "spark.job.tags"

# Plans hold reference cycles, and the collector cannot see that a small unreachable one holds a large file.
_SHARED_BYTES_PER_COLLECTION = 128 << 20


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.properties: dict[str, str] = {}


class JobControl:
    _active_spark_context: ClassVar[SparkContext | None] = None
    _create_frame: Callable[..., Any] | None = None  # set by the context's SparkSession, for `RDD.toDF`

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._stopped = False
        self._thread = _ThreadState()
        self._due_checkpoints: WeakSet[Checkpoint] = WeakSet()
        self._shared_bytes = 0

    def _check_running(self) -> None:
        if self._stopped:
            raise UsageError("this SparkContext has been stopped; make a new one, and new RDDs from it")

    def _share(self, data: bytes) -> Shared:
        self._shared_bytes += len(data)
        if self._shared_bytes > _SHARED_BYTES_PER_COLLECTION:
            self._shared_bytes = 0
            gc.collect()
        return self._driver.share(data)

    def _prepare(self, dataset: Dataset) -> dict[str, str]:
        """Readies a dataset for a job, and gives the job's properties."""
        self._check_running()
        properties = self._thread.properties
        bound_nesting(dataset)
        if self._due_checkpoints:
            for due in [d for d in unplanned(dataset) if d in self._due_checkpoints]:
                due.write(self._driver, properties)  # type: ignore[attr-defined]
                self._due_checkpoints.discard(due)  # type: ignore[arg-type]
        return properties

    def _submit(self, dataset: Dataset, sink: Sink, partitions: Iterable[int] | None, name: str) -> JobHandle:
        return self._driver.submit(dataset, sink, partitions, name=name, properties=self._prepare(dataset))

    def _run(self, dataset: Dataset, sink: Sink, partitions: Iterable[int] | None, name: str) -> list[Any]:
        return self._submit(dataset, sink, partitions, name).result().values

    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterable[T]], Iterable[U]],
        partitions: Iterable[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """Everything that `partitionFunc` gives for the partitions named, by default all.

        >>> sc.runJob(sc.parallelize(range(6), 3), lambda numbers: [sum(numbers)], [0, 2])
        [1, 9]
        """
        check_function("runJob", partitionFunc)
        return list(sinks.collected(rdd.mapPartitions(partitionFunc)._run("runJob", sinks.collect, partitions)))

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """Sets a property of the jobs that this thread starts, for `TaskContext.getLocalProperty`. None removes it."""
        if value is None:
            self._thread.properties.pop(key, None)
        else:
            self._thread.properties[key] = value

    def getLocalProperty(self, key: str) -> str | None:
        """What `setLocalProperty` has set in this thread."""
        return self._thread.properties.get(key)

    def setJobDescription(self, value: str | None) -> None:
        """Describes the jobs that this thread starts."""
        self.setLocalProperty(_DESCRIPTION, value)

    def setInterruptOnCancel(self, interruptOnCancel: bool) -> None:
        """Only remembered: cancelling a job always ends its tasks at once."""
        self.setLocalProperty(_INTERRUPT, str(bool(interruptOnCancel)).lower())

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Puts the jobs that this thread starts in a group, which any thread can cancel."""
        self.setLocalProperty(GROUP, groupId)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interruptOnCancel)

    def addJobTag(self, tag: str) -> None:
        """Tags the jobs that this thread starts."""
        self._set_tags(self.getJobTags() | {_checked_tag(tag)})

    def removeJobTag(self, tag: str) -> None:
        """Undoes `addJobTag`."""
        self._set_tags(self.getJobTags() - {_checked_tag(tag)})

    def clearJobTags(self) -> None:
        """Removes all of this thread's tags."""
        self._set_tags(set())

    def getJobTags(self) -> set[str]:
        """This thread's tags."""
        return _split_tags(self.getLocalProperty(_TAGS))

    def _set_tags(self, tags: set[str]) -> None:
        self.setLocalProperty(_TAGS, ",".join(sorted(tags)) or None)

    def cancelJobGroup(self, groupId: str) -> None:
        """Cancels the running jobs of a group. Their actions raise `JobCancelled`."""
        for job in self._driver.jobs():
            if job.status == "running" and job.properties.get(GROUP) == groupId:
                job.cancel(f"part of cancelled job group {groupId}")

    def cancelJobsWithTag(self, tag: str) -> None:
        """Cancels the running jobs that have a tag."""
        _checked_tag(tag)
        for job in self._driver.jobs():
            if job.status == "running" and tag in _split_tags(job.properties.get(_TAGS)):
                job.cancel(f"part of cancelled job tag {tag}")

    def cancelAllJobs(self) -> None:
        """Cancels every running job."""
        self._driver.cancel_all("all jobs were cancelled")

    def statusTracker(self) -> StatusTracker:
        """For following jobs and stages from another thread."""
        return StatusTracker(self._driver)


def _split_tags(tags: str | None) -> set[str]:
    return set(tags.split(",")) if tags else set()


def _checked_tag(tag: str) -> str:
    if not tag or "," in tag:
        raise UsageError(f"a job tag cannot be empty or hold a comma, as {tag!r} does")
    return tag


def inheritable_thread_target(f: Callable[P, T]) -> Callable[P, T]:
    """`f`, made to run with the job group, tags and local properties that the calling thread has now."""
    if not callable(f):  # given a SparkSession, it is a decorator
        return inheritable_thread_target
    if (context := JobControl._active_spark_context) is None:
        return f
    properties = context._thread.properties.copy()

    @functools.wraps(f)
    def inheriting(*args: P.args, **kwargs: P.kwargs) -> T:
        context._thread.properties = properties.copy()
        return f(*args, **kwargs)

    return inheriting


class InheritableThread(threading.Thread):
    """A thread that begins with the job group, tags and local properties of the thread that starts it."""

    def __init__(self, target: Callable[..., object], *args: Any, session: object = None, **kwargs: Any) -> None:
        super().__init__(*args, target=target, **kwargs)  # type: ignore[misc]

    def start(self) -> None:
        self.run = inheritable_thread_target(self.run)  # type: ignore[method-assign]
        super().start()
