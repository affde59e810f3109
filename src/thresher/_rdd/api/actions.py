"""`RDD`: the actions that bring records, or something folded from them, to the driver."""

from __future__ import annotations

import builtins
import heapq
import math
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from thresher._lift import Step, StepKind
from thresher._plan.combine import Combine, Combiner
from thresher._plan.transform import MapPartition
from thresher._rdd.api.lineage import Lineage, check_function
from thresher._rdd.tasks import sinks
from thresher._rdd.tasks.functions import itself, key_by_partition, starting_from
from thresher._rdd.tasks.passes import KeyWith, OnlyWhereKeyBelongs
from thresher._shuffle.partitioners import FunctionPartitioner, portable_hash

if TYPE_CHECKING:
    from thresher._rdd.api.rdd import RDD

T_co = TypeVar("T_co", covariant=True)
K = TypeVar("K")
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


class Actions(Lineage[T_co]):
    def collect(self) -> list[T_co]:
        """All the records, in partition order."""
        return self._collect("collect")

    def _collect(self, name: str) -> list[T_co]:
        return list(sinks.collected(self.ctx._run(self._dataset, sinks.collect, None, name)))

    def collectWithJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> list[T_co]:
        """`SparkContext.setJobGroup`, then `collect`."""
        self.ctx.setJobGroup(groupId, description, interruptOnCancel)
        return self.collect()

    def collectAsMap(self: Actions[tuple[K, V]]) -> dict[K, V]:
        """The pairs as a dict, in which the last value of a key wins."""
        return dict(self._collect("collectAsMap"))

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T_co]:
        """All the records, computing a partition when it is reached or, with `prefetchPartitions`, one sooner."""
        return self._iterate(self._dataset.num_partitions, prefetchPartitions)

    def _iterate(self, partitions: int, prefetch: bool) -> Iterator[T_co]:
        jobs = (self.ctx._submit(self._dataset, sinks.collect, [i], "toLocalIterator") for i in range(partitions))
        job = ahead = None
        try:
            while job := ahead or next(jobs, None):
                blocks = job.result().values
                ahead = next(jobs, None) if prefetch else None
                yield from sinks.collected(blocks)
        finally:
            for unwanted in filter(None, (ahead, job)):
                unwanted.cancel()

    def count(self) -> int:
        """The number of records."""
        return sum(self._run("count", sinks.count))

    def take(self, num: int) -> list[T_co]:
        """The first `num` records. It reads one partition, then more as needed, and no further than it must."""
        return self._take("take", num)

    def _take(self, name: str, wanted: int) -> list[T_co]:
        taken: list[T_co] = []
        dataset, scanned = self._snapshot(), 0
        while len(taken) < wanted and scanned < dataset.num_partitions:
            # Half as many again as the yield so far suggests, but never more than four times what has been read.
            guess = int(1.5 * wanted * scanned / len(taken)) - scanned if taken else 4 * scanned
            stop = min(scanned + max(1, min(guess, 4 * scanned)), dataset.num_partitions)
            sink = partial(sinks.take, min(operator.index(wanted) - len(taken), sys.maxsize))
            taken += sinks.collected(self.ctx._run(dataset, sink, range(scanned, stop), name))
            scanned = stop
        return taken[:wanted]

    def first(self) -> T_co:
        """The first record. Raises ValueError if there is none."""
        for record in self._take("first", 1):
            return record
        raise ValueError("RDD is empty")

    def isEmpty(self) -> bool:
        """Whether there are no records. It stops at the first."""
        return not self._take("isEmpty", 1)

    def top(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` largest records, largest first.

        >>> sc.parallelize(["pear", "fig", "banana"]).top(2, key=len)
        ['banana', 'pear']
        """
        return self._best("top", num, key, largest=True)

    def takeOrdered(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` smallest records, smallest first."""
        if num < 0:
            raise ValueError(f"takeOrdered cannot take {num} records")
        return self._best("takeOrdered", num, key, largest=False)

    def _best(self, name: str, limit: int, key: Callable[[T_co], Any] | None, largest: bool) -> list[T_co]:
        if limit <= 0:
            return []
        pairs = self._then(name, Step(StepKind.KEY_BY, key or itself))
        finalists = pairs._then(name, sinks.Best(limit, largest))._collect(name)
        choose = heapq.nlargest if largest else heapq.nsmallest
        return [record for _, record in choose(limit, finalists, key=operator.itemgetter(0))]

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[T_co]:
        """`num` records at random, in random order; without replacement, all of them if there are fewer."""
        from random import Random

        from thresher._rdd.tasks.sampling import oversampled_fraction

        if not 0 <= num <= sys.maxsize // 2:
            raise ValueError(f"takeSample cannot take {num} records")
        if not num or not (total := self.count()):
            return []
        generator = Random(seed)
        if withReplacement or num < total:
            fraction = oversampled_fraction(num, total, withReplacement)
            while len(picked := self._whole.sample(withReplacement, fraction, seed)._collect("takeSample")) < num:
                seed = generator.randint(0, sys.maxsize)
        else:
            picked = self._collect("takeSample")
        generator.shuffle(picked)
        return picked[:num]

    def lookup(self: Actions[tuple[K, V]], key: K) -> list[V]:
        """The values of one key. If the RDD is hash partitioned, only the key's partition is read."""
        pairs = self._whole
        if isinstance(self._placement, FunctionPartitioner):
            pairs = self._of(self._snapshot())._then("lookup", OnlyWhereKeyBelongs(key, self._placement))
        return pairs.filter(lambda pair: pair[0] == key).values()._collect("lookup")

    def foreach(self, f: Callable[[T_co], object]) -> None:
        """Calls `f` on each record, in the workers."""
        check_function("foreach", f)
        self._then("foreach", Step(StepKind.MAP, f))._run("foreach", sinks.count)

    def foreachPartition(self, f: Callable[[Iterator[T_co]], object]) -> None:
        """Calls `f` on each partition, in the workers."""
        check_function("foreachPartition", f)
        name = "foreachPartition"
        self._then(name, MapPartition(partial(sinks.for_each_partition, f)))._run(name, sinks.count)

    # Folds go from left to right in each partition, then over the partitions in order.

    def reduce(self: Actions[T], f: Callable[[T, T], T]) -> T:
        """All the records merged by an associative function. Raises ValueError if there are none."""
        return self._reduce("reduce", f)

    def _reduce(self, name: str, func: Callable[[Any, Any], T]) -> T:
        check_function(name, func)
        first, *rest = _some(name, self._then(name, sinks.Reduce(func))._collect(name))
        value: T = sinks.fold_left(func, first, rest)
        return value

    def fold(self: Actions[T], zeroValue: T, op: Callable[[T, T], T]) -> T:
        """`aggregate` with one function for both uses."""
        return self._aggregate("fold", zeroValue, op, op)

    def aggregate(self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U]) -> U:
        """Folds each partition into a copy of `zeroValue` with `seqOp`, then those into `zeroValue` with `combOp`.

        >>> sc.parallelize(["to", "be", "or", "not"]).aggregate(0, lambda n, word: n + len(word), lambda a, b: a + b)
        9
        """
        return self._aggregate("aggregate", zeroValue, seqOp, combOp)

    def _aggregate(self, name: str, zero: U, add: Callable[[U, Any], U], merge: Callable[[U, U], U]) -> U:
        check_function(name, add)
        value: U = sinks.fold_left(merge, zero, self._folded(name, zero, add, merge)._collect(name))
        return value

    def _folded(self, name: str, zero: U, add: Callable[[U, Any], U], merge: Callable[[U, U], U]) -> RDD[U]:
        """The value of each partition."""
        return self._then(name, sinks.Aggregate(zero, starting_from(zero, add), add, merge))

    def treeReduce(self: Actions[T], f: Callable[[T, T], T], depth: int = 2) -> T:
        """`reduce` that merges the partitions' values in `depth` rounds, all but the last in the workers."""
        return self._then("treeReduce", sinks.Reduce(f))._merge_as_tree("treeReduce", f, depth)

    def treeAggregate(
        self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U], depth: int = 2
    ) -> U:
        """`aggregate` that merges the partitions' values in `depth` rounds, all but the last in the workers."""
        if not self.getNumPartitions():
            return zeroValue
        return self._folded("treeAggregate", zeroValue, seqOp, combOp)._merge_as_tree("treeAggregate", combOp, depth)

    def _merge_as_tree(self, name: str, func: Callable[[U, U], U], depth: int) -> U:
        if depth < 1:
            raise ValueError(f"the depth of {name} must be at least 1, not {depth}")
        values: RDD[Any] = self._whole
        width: float = self.getNumPartitions()
        fan_in = builtins.max(2, math.ceil(width ** (1 / depth)))
        while width > fan_in + width / fan_in:
            width /= fan_in
            values = values.mapPartitionsWithIndex(partial(key_by_partition, int(width)))
            values = values.reduceByKey(func, int(width)).values()
        return values._reduce(name, func)

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The largest record, or the first of them. Raises ValueError if there are none."""
        return self._extreme(builtins.max, key)

    def min(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The smallest record, or the first of them. Raises ValueError if there are none."""
        return self._extreme(builtins.min, key)

    def _extreme(self, choose: Callable[..., T_co], key: Callable[[T_co], Any] | None) -> T_co:
        name = choose.__name__
        if key is None:
            return self._reduce(name, choose)
        return _some(name, self._best(name, 1, key, largest=choose is builtins.max))[0]

    def reduceByKeyLocally(self: Actions[tuple[K, V]], func: Callable[[V, V], V]) -> dict[K, V]:
        """`reduceByKey` with no shuffle: the driver merges the partitions' results into a dict."""
        name = "reduceByKeyLocally"
        check_function(name, func)
        merged: dict[Any, Any] = {}
        for key, value in self._then(name, Combine(Combiner.reducing(func)))._collect(name):
            merged[key] = sinks.fold_left(func, merged[key], [value]) if key in merged else value
        return merged

    def countByValue(self) -> defaultdict[T_co, int]:
        """How often each record occurs."""
        name = "countByValue"
        ones = self._then(name, KeyWith(1, as_key=True))
        return defaultdict(int, ones._combine(name, Combiner.reducing(operator.add), 1, portable_hash)._collect(name))

    def countByKey(self: Actions[tuple[K, Any]]) -> defaultdict[K, int]:
        """How often each key occurs."""
        return self._whole.keys().countByValue()


def _some(name: str, values: list[T]) -> list[T]:
    if not values:
        raise ValueError(f"{name} needs at least one record, and this is an empty RDD")
    return values
