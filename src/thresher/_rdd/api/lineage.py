"""The base of `RDD`: how it stands on a plan, and when its functions are captured."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, NoReturn, TypeVar, cast

from thresher._callers import call_site
from thresher._plan.combine import Combine
from thresher._plan.dataset import Dataset, parents_first
from thresher._plan.keyed import Group, already_placed
from thresher._plan.stages import Sink, check_partition_limit
from thresher._plan.stored import Shuffled
from thresher._plan.transform import AnyStep, transform
from thresher._rdd.values.partitioner import Partitioner
from thresher._shuffle import partitioners

if TYPE_CHECKING:
    from thresher._rdd.api.context import SparkContext
    from thresher._rdd.api.rdd import RDD

T_co = TypeVar("T_co", covariant=True)

# A task computes its datasets as nested generators, so a loop that never shuffles would overflow the stack, and
# would redo all its earlier rounds at each action. These bound the nesting, far above what hand-written chains reach.
_MAX_PENDING_STEPS = 100
_MAX_FRAMES = 200
_FRAMES_PER_DATASET = 3

_ids = itertools.count()


class _Pending(NamedTuple):
    """A step, and the RDD that added it."""

    rdd: int
    name: str
    site: str
    step: AnyStep


class Lineage(Generic[T_co]):
    """A dataset, and the steps still to be laid over it.

    As in PySpark, steps hold the user's live functions until they are handed over. `_dataset` hands them over once
    and for all, `_snapshot` afresh on every call. An RDD never refers to the RDDs it came from, so that their stored
    outputs can go when they do.
    """

    # How many records PySpark would pass at a time, or None for batches that grow. It shows in `cartesian`'s order.
    _batch_size: int | None = None

    def __init__(self, ctx: SparkContext, base: Dataset) -> None:
        self.ctx = ctx
        self._id = next(_ids)
        self._name: str | None = None
        self._site = call_site()
        self._placed = True  # whether the steps leave every key in its partition
        self._stand_on(base)

    def _stand_on(self, base: Dataset) -> None:
        self._base = base
        self._steps: Sequence[_Pending] = ()
        self._handed_over: Dataset | None = base
        self.ctx._driver.keep(self, base)

    @property
    def context(self) -> SparkContext:
        """The context that made this RDD."""
        return self.ctx

    @property
    def partitioner(self) -> Partitioner | None:
        """How the keys are placed, if that is known."""
        if (placement := self._placement) is None:
            return None
        by_function = isinstance(placement, partitioners.FunctionPartitioner)
        return Partitioner(placement.partitions, placement.func if by_function else placement)  # type: ignore[attr-defined]

    def id(self) -> int:
        """A number that no other RDD has."""
        return self._id

    def name(self) -> str | None:
        """The name given by `setName`, or else the path that was read, if any."""
        return self._name

    def setName(self, name: str) -> RDD[T_co]:
        """Names this RDD, and returns it."""
        self._name = name
        return self._whole

    def getNumPartitions(self) -> int:
        """Lists the input files the first time, so a missing input raises here."""
        return self._base.num_partitions

    def explain(self) -> None:
        """Prints the stages, why each dependency is narrow or wide, and which functions run as native kernels."""
        print(self._explanation())

    def toDebugString(self) -> bytes:
        """What `explain` prints, in UTF-8."""
        return self._explanation().encode()

    def __repr__(self) -> str:
        made_by = self._steps[-1].name if self._steps else self._base.name
        return f"{self._name or ''} RDD[{self._id}] from {made_by} at {self._site}".lstrip()

    def __reduce__(self) -> NoReturn:
        raise pickle.PicklingError(
            "a function or a broadcast refers to an RDD, which exists only on the driver. "
            "Join the two RDDs, or broadcast what one of them collects"
        )

    @property
    def _whole(self) -> RDD[T_co]:
        """This object as the `RDD` that it is, with the methods of every subject."""
        return cast("RDD[T_co]", self)

    @property
    def _placement(self) -> partitioners.Partitioner | None:
        return self._base.partitioner if self._placed else None

    @property
    def _dataset(self) -> Dataset:
        if self._handed_over is None:
            self._handed_over = self._snapshot()
            self.ctx._driver.keep(self, self._handed_over)
        return self._handed_over

    def _snapshot(self) -> Dataset:
        if not self._steps:
            return self._base
        name = ", ".join(dict.fromkeys(pending.name for pending in self._steps))
        steps = [pending.step for pending in self._steps]
        labels = [pending.rdd for pending in self._steps]
        dataset = transform(self._base, steps, name=name, keeps_partitioner=self._placed, labels=labels)
        dataset.site, dataset.steps = self._site, [pending[:3] for pending in self._steps]
        if dataset.partitioner and any(isinstance(step, Combine | Group) for step in steps):
            dataset.why = already_placed(dataset.partitioner)
        return dataset

    def _then(self, name: str, step: AnyStep, *, placed: bool = False) -> RDD[Any]:
        """This RDD with one more step. `placed` says that the step changes no key."""
        if len(self._steps) >= _MAX_PENDING_STEPS:
            return self._of(self._dataset)._then(name, step, placed=placed)
        rdd = self._of(self._base)
        rdd._steps = (*self._steps, _Pending(rdd._id, name, rdd._site, step))
        rdd._placed, rdd._handed_over = self._placed and placed, None
        return rdd

    def _of(self, dataset: Dataset) -> RDD[Any]:
        return type(self._whole)(self.ctx, dataset)

    def _batched(self, size: int | None) -> RDD[T_co]:
        self._batch_size = size
        return self._whole

    def _run(self, name: str, sink: Sink, partitions: Iterable[int] | None = None) -> list[Any]:
        return self.ctx._run(self._snapshot(), sink, partitions, name)

    def _check_combinable(self, name: str, other: object) -> None:
        if not isinstance(other, Lineage):
            raise TypeError(f"{name} needs an RDD, not {type(other).__name__}; sc.parallelize makes one")
        if other.ctx is not self.ctx:
            raise ValueError(f"{name} cannot combine the RDDs of two different SparkContexts")

    def _explanation(self) -> str:
        from thresher._plan.explain import explain

        return explain(self._snapshot(), lift=self.ctx._driver.settings.lift)


def unplanned(last: Dataset) -> Iterator[Dataset]:
    """The datasets for which a job on `last` has to plan new stages, parents first."""

    def parents(dataset: Dataset) -> Sequence[Dataset]:
        planned = (dataset.cached and dataset.cache_stage) or (isinstance(dataset, Shuffled) and dataset.map_stage)
        return () if planned else dataset.parents

    return parents_first([last], parents)


def bound_nesting(last: Dataset) -> None:
    """Caches datasets at intervals along any very long run of narrow dependencies."""
    frames: dict[Dataset, int] = {}
    for dataset in unplanned(last):
        if dataset.cached or isinstance(dataset, Shuffled):
            continue
        for parent in dataset.parents:
            if frames.get(parent, 0) > _MAX_FRAMES:
                parent.cached = True
                del frames[parent]
        below = max((frames.get(parent, 0) for parent in dataset.parents), default=0)
        frames[dataset] = below + _FRAMES_PER_DATASET + len(dataset.steps)


def check_partitions(count: int, *, least: int = 1) -> int:
    """Any integer, such as one of NumPy's, as an int."""
    if not hasattr(count, "__index__"):
        raise TypeError(f"the number of partitions must be an integer, not {count!r}")
    if count < least:
        raise ValueError(f"the number of partitions must be positive, not {count}")
    return check_partition_limit(int(count))


def check_function(name: str, func: Callable[..., Any]) -> None:
    if not callable(func):
        raise TypeError(f"{name} needs a function, not {type(func).__name__}")
