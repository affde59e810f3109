"""`RDD`: the transformations that bring equal keys together, or put keys in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from thresher._lift import Step, StepKind
from thresher._plan import keyed
from thresher._plan.combine import Combine, Combiner, keep_first
from thresher._plan.dataset import Dataset
from thresher._plan.transform import pipeline_of
from thresher._rdd.api.lineage import Lineage, check_function, check_partitions
from thresher._rdd.api.narrow import or_random
from thresher._rdd.tasks.functions import left_if_alone, of_key, on_both_sides, starting_from, with_place
from thresher._rdd.tasks.passes import Fields, KeyWith
from thresher._records import ResultIterable
from thresher._shuffle.exchange import Order
from thresher._shuffle.outputs import FEW_PARTITIONS
from thresher._shuffle.partitioners import FunctionPartitioner, RangePartitioner, portable_hash

if TYPE_CHECKING:
    from thresher._rdd.api.rdd import RDD

T_co = TypeVar("T_co", covariant=True)
K = TypeVar("K")
U = TypeVar("U")
V = TypeVar("V")
W = TypeVar("W")
X = TypeVar("X")

PartitionFunc = Callable[[Any], int]


class Keyed(Lineage[T_co]):
    def _partitions(self, asked: int | None, *others: Lineage[Any]) -> int:
        """By default a shuffle has as many partitions as the union of its inputs."""
        if asked is None:
            asked = self.ctx._configured_parallelism
        sides = [self, *others]
        if asked is not None:
            return check_partitions(asked, least=1 if asked or any(s.getNumPartitions() for s in sides) else 0)
        if self._placement is not None and all(side._placement == self._placement for side in others):
            return self.getNumPartitions()
        return sum(side.getNumPartitions() for side in sides)

    def _hashing(self, asked: int | None, func: PartitionFunc = portable_hash) -> FunctionPartitioner:
        return FunctionPartitioner(self._partitions(asked), func)

    # One pair at a time

    def keys(self: Keyed[tuple[K, Any]]) -> RDD[K]:
        """The key of each pair."""
        return self._then("keys", Fields(0))

    def values(self: Keyed[tuple[Any, V]]) -> RDD[V]:
        """The value of each pair."""
        return self._then("values", Fields(1))

    def mapValues(self: Keyed[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
        """Applies `f` to each value. Unlike `map`, it keeps the partitioner."""
        return self._whole._each(StepKind.MAP_VALUES, f, placed=True)

    def flatMapValues(self: Keyed[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
        """Pairs the key with everything that `f` gives for its value, and keeps the partitioner."""
        return self._whole._each(StepKind.FLAT_MAP_VALUES, f, placed=True)

    def sampleByKey(
        self: Keyed[tuple[K, V]], withReplacement: bool, fractions: Mapping[K, float], seed: int | None = None
    ) -> RDD[tuple[K, V]]:
        """`sample`, with a fraction for each key."""
        from thresher._rdd.tasks.sampling import Stratified

        if not all(fraction >= 0 for fraction in fractions.values()):
            raise ValueError(f"the fractions to sample cannot be negative: {fractions}")
        return self._then("sampleByKey", Stratified(withReplacement, fractions, or_random(seed)), placed=True)

    # Placing and combining

    def partitionBy(
        self: Keyed[tuple[K, V]], numPartitions: int | None, partitionFunc: Callable[[K], int] = portable_hash
    ) -> RDD[tuple[K, V]]:
        """Moves each pair to partition `partitionFunc(key) % numPartitions`, unless it is known to be there."""
        return self._placed_by(self._hashing(numPartitions, partitionFunc), "partitionBy")

    def _placed_by(self, partitioner: FunctionPartitioner, name: str) -> RDD[Any]:
        if partitioner == self._placement:
            return self._whole
        if self._can_place_apart(partitioner):
            return self._of(keyed.shuffle(self._snapshot(), partitioner, name=name))
        places = self._then(name, Step(StepKind.MAP, partial(with_place, partitioner.func, partitioner.partitions)))
        shuffled = keyed.shuffle(places._snapshot(), FunctionPartitioner(partitioner.partitions), name=name)
        shuffled.partitioner = partitioner
        return self._of(shuffled)._then(name, Fields(1), placed=True)

    def _can_place_apart(self, partitioner: FunctionPartitioner) -> bool:
        """Whether the shuffle may call its own copy of the function on batches of keys. If not, it has to be a step."""
        if partitioner.func is portable_hash:
            return True
        steps = [pending.step for pending in self._steps]
        placing = pipeline_of([*steps, Step(StepKind.MAP, partitioner.func)]).at(len(steps))
        return placing.are_independent(0) and not placing.sees_identity_from(0)

    def _combine(self, name: str, combiner: Combiner, partitions: int | None, func: PartitionFunc) -> RDD[Any]:
        check_function(name, combiner.merge_value)
        check_function(name, combiner.merge_combiners)
        pairs = self._whole
        if (partitioner := self._hashing(partitions, func)) != self._placement:
            pairs = self._then(name, Combine(combiner, partial=True))._placed_by(partitioner, name)
            combiner = Combiner.reducing(combiner.merge_combiners)
        return pairs._then(name, Combine(combiner), placed=True)

    def reduceByKey(
        self: Keyed[tuple[K, V]],
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """Merges the values of each key with an associative function, before the shuffle and again after it.

        >>> sc.parallelize([("a", 1), ("b", 5), ("a", 2)], 1).reduceByKey(lambda x, y: x + y).collect()
        [('a', 3), ('b', 5)]
        """
        return self._combine("reduceByKey", Combiner.reducing(func), numPartitions, partitionFunc)

    def combineByKey(
        self: Keyed[tuple[K, V]],
        createCombiner: Callable[[V], U],
        mergeValue: Callable[[U, V], U],
        mergeCombiners: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """The general `reduceByKey`. Both merging functions may change their first argument and return it."""
        combiner = Combiner(createCombiner, mergeValue, mergeCombiners)
        return self._combine("combineByKey", combiner, numPartitions, partitionFunc)

    def aggregateByKey(
        self: Keyed[tuple[K, V]],
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """`combineByKey` in which each key of each partition starts from its own copy of `zeroValue`."""
        combiner = Combiner(starting_from(zeroValue, seqFunc), seqFunc, combFunc)
        return self._combine("aggregateByKey", combiner, numPartitions, partitionFunc)

    def foldByKey(
        self: Keyed[tuple[K, V]],
        zeroValue: V,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """`aggregateByKey` with one function for both uses."""
        combiner = Combiner(starting_from(zeroValue, func), func, func)
        return self._combine("foldByKey", combiner, numPartitions, partitionFunc)

    def distinct(self, numPartitions: int | None = None) -> RDD[T_co]:
        """The first of each set of equal records."""
        pairs = self._then("distinct", KeyWith(None, as_key=True))
        unique = pairs._combine("distinct", Combiner.reducing(keep_first), numPartitions, portable_hash)
        return unique._then("distinct", Fields(0))

    # Grouping

    def groupByKey(
        self: Keyed[tuple[K, V]], numPartitions: int | None = None, partitionFunc: Callable[[K], int] = portable_hash
    ) -> RDD[tuple[K, ResultIterable[V]]]:
        """All the values of each key, in input order. A group may be larger than memory.

        >>> sc.parallelize([("a", 1), ("b", 5), ("a", 2)], 1).groupByKey().mapValues(list).collect()
        [('a', [1, 2]), ('b', [5])]
        """
        partitioner = self._hashing(numPartitions, partitionFunc)
        placed = self._placed_by(partitioner, "groupByKey")
        return placed._then("groupByKey", keyed.Group(), placed=True)

    def groupBy(
        self,
        f: Callable[[T_co], K],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, ResultIterable[T_co]]]:
        """Groups the records by `f` of each."""
        pairs: RDD[Any] = self._whole.keyBy(f)
        return pairs.groupByKey(numPartitions, partitionFunc)

    def _sides(
        self, name: str, others: Sequence[Lineage[Any]], partitions: int | None
    ) -> tuple[list[Dataset], FunctionPartitioner]:
        """PySpark's joins take the first two items of a record, and let any others go."""
        for other in others:
            self._check_combinable(name, other)
        sides = [side._then(name, Fields(0, 1), placed=True)._snapshot() for side in (self, *others)]
        return sides, FunctionPartitioner(self._partitions(partitions, *others))

    def _cogroup(self, name: str, others: Sequence[Lineage[Any]], partitions: int | None) -> RDD[Any]:
        return self._of(keyed.cogroup(*self._sides(name, others, partitions), name=name))

    def cogroup(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[W]]]]:
        """For each key of either RDD, its values in this one and its values in `other`."""
        return self._cogroup("cogroup", [other], numPartitions)

    @overload
    def groupWith(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]]
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[W]]]]: ...
    @overload
    def groupWith(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]], third: RDD[tuple[K, X]], /
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[W], ResultIterable[X]]]]: ...
    @overload
    def groupWith(
        self: Keyed[tuple[K, Any]], other: RDD[tuple[K, Any]], *others: RDD[tuple[K, Any]]
    ) -> RDD[tuple[K, tuple[ResultIterable[Any], ...]]]: ...
    def groupWith(self, other: RDD[Any], *others: RDD[Any]) -> RDD[Any]:
        """`cogroup` of any number of RDDs."""
        return self._cogroup("groupWith", [other, *others], None)

    # Joins and set operations

    def _join(self, name: str, kind: keyed.JoinKind, other: Lineage[Any], partitions: int | None) -> RDD[Any]:
        (left, right), partitioner = self._sides(name, [other], partitions)
        return self._of(keyed.join(left, right, kind, partitioner, name=name))

    def join(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, W]]]:
        """Every combination of a value here and one in `other` under the same key.

        A side that is already hash partitioned into `numPartitions` is not shuffled.

        >>> sc.parallelize([("a", 1), ("b", 2)]).join(sc.parallelize([("a", "x"), ("a", "y")])).collect()
        [('a', (1, 'x')), ('a', (1, 'y'))]
        """
        return self._join("join", "inner", other, numPartitions)

    def leftOuterJoin(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, W | None]]]:
        """`join`, and also this RDD's unmatched values, each with None."""
        return self._join("leftOuterJoin", "left", other, numPartitions)

    def rightOuterJoin(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, W]]]:
        """`join`, and also the unmatched values of `other`, each with None."""
        return self._join("rightOuterJoin", "right", other, numPartitions)

    def fullOuterJoin(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, W | None]]]:
        """`join`, and also the unmatched values of both sides, each with None."""
        return self._join("fullOuterJoin", "full", other, numPartitions)

    def subtractByKey(
        self: Keyed[tuple[K, V]], other: RDD[tuple[K, Any]], numPartitions: int | None = None
    ) -> RDD[tuple[K, V]]:
        """The pairs whose key is not in `other`."""
        return self._cogroup("subtractByKey", [other], numPartitions)._then("subtractByKey", _LEFT_ALONE, placed=True)

    def subtract(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[T_co]:
        """The records that are not in `other`, duplicates included."""
        return self._match("subtract", other, numPartitions)._then("subtract", _LEFT_ALONE)._then("subtract", Fields(0))

    def intersection(self, other: RDD[Any]) -> RDD[T_co]:
        """The records that are in both RDDs, once each."""
        name = "intersection"
        return self._match(name, other, None)._then(name, _ON_BOTH_SIDES)._then(name, Fields(0))

    def _match(self, name: str, other: RDD[Any], partitions: int | None) -> RDD[Any]:
        self._check_combinable(name, other)
        mine, theirs = (side._then(name, KeyWith(True, as_key=True)) for side in (self, other))
        return mine._cogroup(name, [theirs], partitions)

    # Sorting

    def sortByKey(
        self: Keyed[tuple[K, V]],
        ascending: bool = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[K], Any] | None = None,
    ) -> RDD[tuple[K, V]]:
        """The pairs in a stable order of their keys, or of `keyfunc` of them, across all partitions.

        >>> sc.parallelize([("b", 1), ("C", 2), ("a", 3)]).sortByKey(keyfunc=str.lower).keys().collect()
        ['a', 'b', 'C']
        """
        partitions = self._partitions(numPartitions)
        # Into one partition PySpark sorts the records as they are, be they lists or longer tuples.
        if keyfunc is not None or partitions == 1:
            return self._sort_by("sortByKey", of_key(keyfunc), ascending, partitions, by_key=True)
        return self._of(_sorted(self._snapshot(), "sortByKey", ascending, partitions))

    def sortBy(
        self, keyfunc: Callable[[T_co], Any], ascending: bool = True, numPartitions: int | None = None
    ) -> RDD[T_co]:
        """The records in a stable order of `keyfunc` of each, across all partitions."""
        check_function("sortBy", keyfunc)
        return self._sort_by("sortBy", keyfunc, ascending, self._partitions(numPartitions), by_key=False)

    def _sort_by(
        self, name: str, func: Callable[[Any], Any], ascending: bool, partitions: int, by_key: bool
    ) -> RDD[Any]:
        if partitions == 1 == self.getNumPartitions():
            return self._sort_partitions(name, func, ascending, placed=by_key)
        ordered = _sorted(self._then(name, Step(StepKind.KEY_BY, func))._snapshot(), name, ascending, partitions)
        return self._of(ordered)._then(name, Fields(1), placed=by_key and partitions > 1)

    def _sort_partitions(self, name: str, func: Callable[[Any], Any], ascending: bool, placed: bool) -> RDD[Any]:
        pairs = self._then(name, Step(StepKind.KEY_BY, func), placed=placed)
        return pairs._then(name, keyed.Sort(_order(ascending)), placed=placed)._then(name, Fields(1), placed=placed)

    def repartitionAndSortWithinPartitions(
        self: Keyed[tuple[K, V]],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
        ascending: bool = True,
        keyfunc: Callable[[K], Any] | None = None,
    ) -> RDD[tuple[K, V]]:
        """`partitionBy`, with each partition in a stable order of its keys, or of `keyfunc` of them."""
        name = "repartitionAndSortWithinPartitions"
        partitioner = self._hashing(numPartitions, partitionFunc)
        # Sorted blocks serve one reducer each, which costs too much where there are many on both sides.
        is_few = partitioner.partitions <= FEW_PARTITIONS or self.getNumPartitions() <= FEW_PARTITIONS
        if keyfunc is None and partitioner != self._placement and self._can_place_apart(partitioner) and is_few:
            return self._of(keyed.shuffle(self._snapshot(), partitioner, name=name, order=_order(ascending)))
        placed = self.partitionBy(numPartitions, partitionFunc)
        return placed._sort_partitions(name, of_key(keyfunc), ascending, placed=True)


def _order(ascending: bool) -> Order:
    return "ascending" if ascending else "descending"


def _sorted(pairs: Dataset, name: str, ascending: bool, partitions: int) -> Dataset:
    return keyed.shuffle(pairs, RangePartitioner(partitions), name=name, order=_order(ascending))


_LEFT_ALONE = Step(StepKind.FLAT_MAP_VALUES, left_if_alone)
_ON_BOTH_SIDES = Step(StepKind.FILTER, on_both_sides)
