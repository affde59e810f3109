"""What `RDD.partitioner` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    pass


class Partitioner(NamedTuple):
    """How an RDD's keys are placed. RDDs with equal partitioners join without a shuffle."""

    numPartitions: int
    partitionFunc: Any

    def __call__(self, key: Any) -> int:
        return int(self.partitionFunc(key) % self.numPartitions)
