"""Narrow datasets that rearrange or pair up whole partitions."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from thresher._core import Column
from thresher._lift import Verdict
from thresher._plan.dataset import Dataset
from thresher._plan.operator import Operator, Part
from thresher._records import Chunks


class _Concatenate(Operator):
    needs_records = is_stateless = True

    def compute(self, part: Part) -> Chunks:
        for compute in part.inputs:
            yield from compute()

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        alike = len({None if shape is None else shape.shape for shape in shapes}) == 1
        return [], shapes[0] if alike else None


def alias(parent: Dataset, name: str) -> Dataset:
    """The same partitions under a new identity, which can be cached apart from `parent`."""
    return Dataset(name, _Concatenate(), [parent], parent.partitioner)


def aligned_union(parents: Sequence[Dataset]) -> Dataset:
    """Partition i of every parent, one after another. The parents share a partitioner, which is kept."""
    return Dataset("union", _Concatenate(), parents, parents[0].partitioner)


class Union(Dataset):
    """All the partitions of each parent in turn."""

    why = "each partition is one of a parent's"

    def __init__(self, parents: Sequence[Dataset]) -> None:
        super().__init__("union", _Concatenate(), parents)
        self._starts: list[int] = []

    def count_partitions(self) -> int:
        self._starts = list(accumulate((parent.num_partitions for parent in self.parents), initial=0))
        return self._starts[-1]

    def inputs(self, partition: int) -> Sequence[tuple[Dataset, int]]:
        which = bisect_right(self._starts, partition) - 1
        return [(self.parents[which], partition - self._starts[which])]

    def stretch(self, partition: int) -> int:
        return self._starts[bisect_right(self._starts, partition)] - partition


class Coalesce(Dataset):
    """At most `limit` partitions, each a run of the parent's."""

    why = "each partition joins neighbouring ones"

    def __init__(self, parent: Dataset, limit: int) -> None:
        super().__init__("coalesce", _Concatenate(), [parent])
        self._limit = limit

    def count_partitions(self) -> int:
        return min(self._limit, self.parents[0].num_partitions)

    def inputs(self, partition: int) -> Sequence[tuple[Dataset, int]]:
        parent = self.parents[0]
        start, stop = (i * parent.num_partitions // self.num_partitions for i in (partition, partition + 1))
        return [(parent, i) for i in range(start, stop)]

    def stretch(self, partition: int) -> int:
        return 1


class Product(Dataset):
    """One partition for every pair of a left and a right partition; `operator` gets the two as its inputs."""

    why = "each partition reads one of each side"

    def __init__(self, name: str, operator: Operator, left: Dataset, right: Dataset) -> None:
        super().__init__(name, operator, [left, right])

    def count_partitions(self) -> int:
        return self.parents[0].num_partitions * self.parents[1].num_partitions

    def inputs(self, partition: int) -> Sequence[tuple[Dataset, int]]:
        return list(zip(self.parents, divmod(partition, self.parents[1].num_partitions), strict=True))

    def stretch(self, partition: int) -> int:
        return 1
