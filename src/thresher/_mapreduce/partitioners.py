"""Hadoop's ways to place a key."""

from collections.abc import Callable
from typing import Any

from thresher import _core
from thresher._core import Column, hadoop
from thresher._shuffle.partitioners import FunctionPartitioner, Partitioner, Placer, portable_hash


class HadoopPartitioner(Partitioner):
    """Places str and bytes keys as Hadoop places `Text`, and other keys by `portable_hash`."""

    name = "Hadoop hash"

    def placer(self, map_index: int) -> Placer:
        place_others = FunctionPartitioner(self.partitions).placer(map_index)

        def place(keys: Column) -> Column:
            if keys.kind in ("str", "bytes"):
                return hadoop.text_hashes(keys)
            return Column(map(_hash_one, keys)) if keys.kind in ("optional", "any") else place_others(keys)

        return place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HadoopPartitioner) and self.partitions == other.partitions

    def __hash__(self) -> int:
        return self.partitions


def _hash_one(key: Any) -> int:
    """A key goes to the same place whatever kinds of key share its column."""
    if isinstance(key, str):
        key = key.encode(errors="surrogatepass")
    if isinstance(key, bytes):
        hashed: int = hadoop.text_hashes(Column([bytes(key)]))[0]
        return hashed
    return portable_hash(key)


class ColumnPartitioner(Partitioner):
    """Places keys by a function of their whole column. As in Hadoop, a single partition needs no call."""

    def __init__(self, partitions: int, name: str, place: Callable[[Column], Column]) -> None:
        super().__init__(partitions)
        self.name = name
        self._place = place

    def placer(self, map_index: int) -> Placer:
        return self._place if self.partitions > 1 else lambda keys: _core.repeat(0, len(keys))
