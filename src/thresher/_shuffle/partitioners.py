"""Placement: which partition a key goes to. Only workers compute it, as only they have a fixed hash seed."""

import sys
from collections.abc import Callable, Hashable
from typing import Any

from thresher._core import Column, shuffle

# Takes a column of keys and gives an int column; the shuffle takes that modulo the number of partitions.
Placer = Callable[[Column], Column]


class Partitioner:
    """Two datasets are co-partitioned when their partitioners are equal. By default that means identical."""

    name = "custom"
    # Whether one copy of it can serve any number of map partitions.
    is_stateless = False

    def __init__(self, partitions: int) -> None:
        self.partitions = partitions

    def placer(self, map_index: int) -> Placer:
        """Called once per map attempt, on a private copy."""
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.name} into {self.partitions}"


def portable_hash(x: Hashable) -> int:
    """Python's `hash`, but the same in every worker for None, for a class, and for tuples that hold those."""
    if x is None:
        return 0
    if not isinstance(x, tuple):
        return hash(x.__name__ if isinstance(x, type) else x)
    mixed = 0x345678
    for item in x:
        mixed = (mixed ^ portable_hash(item)) * 1000003 & sys.maxsize
    return mixed ^ len(x)


class FunctionPartitioner(Partitioner):
    """Places a key at `func(key) % partitions`. The default function runs natively."""

    def __init__(self, partitions: int, func: Callable[[Any], int] = portable_hash) -> None:
        super().__init__(partitions)
        self.func, self.is_stateless = func, func is portable_hash
        self.name = "hash" if func is portable_hash else getattr(func, "__name__", "custom")

    def placer(self, map_index: int) -> Placer:
        if self.func is portable_hash:
            return shuffle.portable_hashes
        return lambda keys: Column(int(self.func(key) % self.partitions) for key in keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionPartitioner) and (self.partitions, self.func) == (other.partitions, other.func)

    def __hash__(self) -> int:
        return self.partitions


class RangePartitioner(Partitioner):
    """Cuts a total order. The bounds are chosen once the maps have run, so it places nothing itself."""

    name = "range"
    is_stateless = True
