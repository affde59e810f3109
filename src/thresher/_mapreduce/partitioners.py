"""Hadoop's ways to place a key."""

from collections.abc import Callable
from typing import Any

from thresher import _core
from thresher._core import Column, hadoop
from thresher._mapreduce.keys import unwrap_keys
from thresher._mapreduce.passes import on_column
from thresher._shuffle.partitioners import FunctionPartitioner, Partitioner, Placer


class HadoopPartitioner(Partitioner):
    """Places str and bytes keys as Hadoop places `Text`, and other keys by `portable_hash`."""

    name = "Hadoop hash"

    def placer(self, map_index: int) -> Placer:
        place_others = FunctionPartitioner(self.partitions).placer(map_index)

        def place(keys: Column) -> Column:
            if keys.kind in ("str", "bytes"):
                return hadoop.text_hashes(keys)
            others = place_others(keys)
            return Column(map(_hash_one, keys, others)) if keys.kind in ("optional", "any") else others

        return place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HadoopPartitioner) and self.partitions == other.partitions

    def __hash__(self) -> int:
        return self.partitions


def _hash_one(key: Any, portable: int) -> int:
    """A key goes to the same place whatever kinds of key share its column."""
    if isinstance(key, str):
        key = key.encode(errors="surrogatepass")
    if isinstance(key, bytes):
        hashed: int = hadoop.text_hashes(Column([bytes(key)]))[0]
        return hashed
    return portable


class ColumnPartitioner(Partitioner):
    """Places keys by a function of their whole column. As in Hadoop, a single partition needs no call."""

    def __init__(self, partitions: int, name: str, place: Callable[[Column], Column]) -> None:
        super().__init__(partitions)
        self.name = name
        self._place = place

    def placer(self, map_index: int) -> Placer:
        return self._place if self.partitions > 1 else lambda keys: _core.repeat(0, len(keys))


def place_job_keys(
    group_key: Callable[[Any], Any] | None,
    partitioner: Callable[[Any, int], int] | None,
    reducers: int,
    lift: bool,
    keys: Column,
) -> Column:
    """The reducer of each of a Job's keys, which come as `keys.wrap` left them."""
    keys = unwrap_keys(keys)
    if group_key:
        keys = on_column(group_key, lift, keys)
    if not partitioner:
        return HadoopPartitioner(reducers).placer(0)(keys)
    places = on_column(lambda key: partitioner(key, reducers), lift, keys)
    if not all(map(range(reducers).__contains__, places)):
        given, key = next(pair for pair in zip(places, keys, strict=True) if pair[0] not in range(reducers))
        raise ValueError(f"the partitioner gave {given!r} for {key!r}, not a number from 0 to {reducers - 1}")
    return places if places.kind == "int" else Column(map(int, places))
