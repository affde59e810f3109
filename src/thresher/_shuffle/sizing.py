"""Estimating the memory of Python objects. The same objects always give the same estimate."""

import gc
import sys
from itertools import islice
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

_SHARED = (type, ModuleType, FunctionType, BuiltinFunctionType)
_SCALARS = frozenset({int, float, str, bytes, bool, type(None)})
_ITEMS_SAMPLED = 4
_DEPTH = 5
_ENTRIES_SAMPLED = 96
_ENTRIES_WEIGHED = 16384


def table_size(table: dict[Any, Any]) -> int:
    """Costs a fast pass over the table, and a close look at a fixed number of its entries."""
    # Frequent keys tend to come first and to have the largest values, so the first few are not left to chance.
    first = list(islice(table.items(), _ENTRIES_SAMPLED // 3))
    size = sys.getsizeof(table) + sum(_deep_size(key) + _deep_size(value) for key, value in first)
    if rest := len(table) - len(first):
        sample = list(islice(table.items(), len(first), None, -(-rest // _ENTRIES_SAMPLED)))
        # A container's own size is quick to get and grows with its contents, so many more values give their own.
        weighed = list(map(sys.getsizeof, islice(table.values(), len(first), None, -(-rest // _ENTRIES_WEIGHED))))
        depth = sum(_deep_size(value) for _, value in sample) / sum(sys.getsizeof(value) for _, value in sample)
        keys = sum(_deep_size(key) for key, _ in sample) / len(sample)
        size += int(rest * (keys + depth * sum(weighed) / len(weighed)))
    return size


def _deep_size(value: Any, depth: int = _DEPTH) -> int:
    if type(value) in _SCALARS:
        return sys.getsizeof(value)
    if isinstance(value, _SHARED):
        return 0
    size = sys.getsizeof(value)
    if not depth:
        return size
    if isinstance(value, dict):
        return size + _items_size(value.keys(), depth) + _items_size(value.values(), depth)
    if isinstance(value, list | tuple | set | frozenset):
        return size + _items_size(value, depth)
    # Asking for the attributes' dict first makes the interpreter's two ways of storing them look alike.
    getattr(value, "__dict__", None)
    return size + _items_size([part for part in gc.get_referents(value) if not isinstance(part, _SHARED)], depth)


def _items_size(items: Any, depth: int) -> int:
    # A few items are probably the fields of a record, which differ in size; many are probably alike.
    sample = list(islice(items, _ITEMS_SAMPLED if len(items) > 4 * _ITEMS_SAMPLED or depth < 3 else None))
    return len(items) * sum(_deep_size(item, depth - 1) for item in sample) // len(sample) if sample else 0
