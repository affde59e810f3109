"""A Job's keys in a total order. The shuffle groups by sorting, so equal keys that do not sort together would split.

Within the shuffle a key is a tuple: `()` for None, which comes first, and `(key,)` for any other. A key that holds a
NaN or a set, on which `<` is only a partial order, is wrapped once more.
"""

import reprlib
from collections.abc import Iterable
from functools import total_ordering
from itertools import pairwise
from math import isnan
from numbers import Number
from operator import is_
from typing import Any

from thresher import _core
from thresher._core import Column
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass
from thresher._records import Chunks, columns

_ORDERED_TYPES = {str, int, bytes, bool, type(None)}


@total_ordering
class _Last:
    """Stands for NaN, and comes after everything else."""

    def __lt__(self, other: object) -> bool:
        return False


_LAST = _Last()


@total_ordering
class _SortedSet:
    """Stands for a set. Its members may be of several types, which `<` would refuse."""

    def __init__(self, members: Iterable[Any]) -> None:
        self._members = sorted((_family(member), _comparable(member)) for member in members)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SortedSet) and self._members == other._members

    def __lt__(self, other: object) -> bool:
        return self._members < other._members if isinstance(other, _SortedSet) else NotImplemented


def _family(member: object) -> str:
    """A name that members which may be equal share."""
    return next((kind for kind in (str, Number, tuple, bytes) if isinstance(member, kind)), type(member)).__name__


def _comparable(key: Any) -> Any:
    """The key itself, unless it holds a NaN or a set."""
    if type(key) in _ORDERED_TYPES:
        return key
    if isinstance(key, tuple | list):
        items = list(map(_comparable, key))
        return key if all(map(is_, items, key)) else tuple(items) if isinstance(key, tuple) else items
    if isinstance(key, frozenset | set):
        return _SortedSet(key)
    return _LAST if key != key else key


@total_ordering
class _Wrapped:
    """A key that holds a NaN or a set. It compares with its like, and with plain keys."""

    __slots__ = ("_order", "key")

    def __init__(self, key: Any) -> None:
        self.key, self._order = key, _comparable(key)

    def __eq__(self, other: object) -> bool:
        return bool(self._order == (other._order if isinstance(other, _Wrapped) else other))

    def __lt__(self, other: object) -> bool:
        return bool(self._order < (other._order if isinstance(other, _Wrapped) else other))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Wrapped, (self.key,)

    def __repr__(self) -> str:
        return repr(self.key)


def sortable(key: Any) -> tuple[Any, ...]:
    return () if key is None else (key if _comparable(key) is key else _Wrapped(key),)


def _original(key: tuple[Any, ...]) -> Any:
    return None if not key else key[0].key if type(key[0]) is _Wrapped else key[0]


def _has_nan(column: Column) -> bool:
    return any(map(isnan, column)) if column.kind == "float" else any(map(_has_nan, column.children))


def wrap(pairs: Column) -> Column:
    keys, values = pairs.children
    if keys.kind == "none":
        keys = _core.repeat((), len(keys))
    elif keys.kind == "optional" or _core.has_any(keys) or _has_nan(keys):
        keys = Column(map(sortable, keys))
    else:
        keys = _core.tuples([keys])
    return _core.tuples([keys, values])


def unwrap_keys(keys: Column) -> Column:
    if keys.kind != "tuple" or _core.has_any(keys):
        return Column(map(_original, keys))
    return keys.children[0] if keys.children else _core.repeat(None, len(keys))


class Unwrap(Pass):
    """Gives sorted pairs their own keys again. A key's class may define `<` as it likes, so the order is checked."""

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        previous: list[Any] = []
        for pairs in columns(chunks):
            keys, values = pairs.children
            if _core.has_any(keys):
                _check_order(previous := [*previous[-1:], *keys])
            yield _core.tuples([unwrap_keys(keys), values])


def _check_order(keys: list[tuple[Any, ...]]) -> None:
    for a, b in pairwise(keys):
        if not (a == b or a < b):
            raise TypeError(
                f"keys of type {type(_original(a)).__name__} cannot be grouped, as they have no total order: "
                f"{reprlib.repr(_original(a))} is neither equal to {reprlib.repr(_original(b))} nor less. "
                "Yield a tuple of the fields instead"
            )
