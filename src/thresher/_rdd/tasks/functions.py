"""Small functions that RDD operations hand to their tasks in place of a user's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from thresher._lift.idioms import StartingFrom

_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes)


def _key(pair: Any) -> Any:
    return pair[0]


def of_key(keyfunc: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    return _key if keyfunc is None else lambda pair: keyfunc(pair[0])


def left_if_alone(groups: Any) -> Any:
    return () if len(groups[1]) else groups[0]


def on_both_sides(entry: Any) -> bool:
    return len(entry[1][0]) > 0 and len(entry[1][1]) > 0


def starting_from(zero: Any, func: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    if type(zero) in _IMMUTABLE or (type(zero) is tuple and all(type(item) in _IMMUTABLE for item in zero)):
        return partial(func, zero)
    return StartingFrom(zero, func)


def key_by_partition(width: int, partition: int, records: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    return ((partition % width, record) for record in records)


def with_place(func: Callable[[Any], int], partitions: int, pair: Any) -> tuple[int, tuple[Any, Any]]:
    key, value = pair
    return int(func(key) % partitions), (key, value)


def itself(record: Any) -> Any:
    return record


def joint_range(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    return min(a[0], b[0]), max(a[1], b[1])
