"""Datasets of (key, value) pairs: shuffles, and the narrow operations that bring equal keys together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from thresher._plan.dataset import Dataset
from thresher._plan.transform import Pass
from thresher._shuffle.partitioners import Partitioner

Order = Literal["ascending", "descending"]
JoinKind = Literal["inner", "left", "right", "full"]


class Combiner(NamedTuple):
    """Folds the values of a key: `create` (None is the identity) for the first, `merge_value` for the rest."""

    create: Callable[[Any], Any] | None
    merge_value: Callable[[Any, Any], Any]
    merge_combiners: Callable[[Any, Any], Any]

    @classmethod
    def reducing(cls, func: Callable[[Any, Any], Any]) -> Combiner:
        return cls(None, func, func)


def keep_first(first: Any, _: Any) -> Any:
    """The reducer of `distinct`."""
    return first


def shuffle(
    parent: Dataset, partitioner: Partitioner, *, name: str, order: Order | None = None, combiner: Pass | None = None
) -> Dataset:
    """Moves each pair to its partition. Pairs keep map order, then input order.

    With an `order` each partition is sorted by key, stably, and `combiner` runs over every partition of every
    sorted run that a map writes. A `RangePartitioner` needs an order, and makes it total.
    """
    raise NotImplementedError


def partition_by(parent: Dataset, partitioner: Partitioner, *, name: str) -> Dataset:
    """`shuffle`, unless the parent already has this partitioner."""
    raise NotImplementedError


def combine_within(parent: Dataset, combiner: Combiner, *, name: str, partial: bool = False) -> Dataset:
    """One pair per key of each partition, in first-seen order. If `partial`, a key may repeat rather than spill."""
    raise NotImplementedError


def combine_by_key(parent: Dataset, combiner: Combiner, partitioner: Partitioner, *, name: str) -> Dataset:
    """One pair per key, combined in the maps and again in the reducers."""
    raise NotImplementedError


def sort_within(parent: Dataset, order: Order, *, name: str) -> Dataset:
    """Each partition sorted by key, stably."""
    raise NotImplementedError


def group_by_key(parent: Dataset, partitioner: Partitioner, *, name: str) -> Dataset:
    """(key, group) pairs."""
    raise NotImplementedError


def cogroup(parents: Sequence[Dataset], partitioner: Partitioner, *, name: str) -> Dataset:
    """(key, (group, ...)) pairs, with a group for each parent."""
    raise NotImplementedError


def join(left: Dataset, right: Dataset, kind: JoinKind, partitioner: Partitioner, *, name: str) -> Dataset:
    """(key, (left value, right value)) for every combination, with None for a missing side."""
    raise NotImplementedError
