"""None as a key. `yield None, value` is the usual way to send everything to one reducer, but None has no order.

So within the shuffle a key is a tuple: `()` for None, which comes first, and `(key,)` for any other.
"""

from typing import Any

from thresher import _core
from thresher._core import Column


def sortable(key: Any) -> tuple[Any, ...]:
    return () if key is None else (key,)


def wrap(pairs: Column) -> Column:
    keys, values = pairs.children
    if keys.kind == "none":
        keys = _core.repeat((), len(keys))
    elif keys.kind in ("optional", "any"):
        keys = Column(map(sortable, keys))
    else:
        keys = _core.tuples([keys])
    return _core.tuples([keys, values])


def unwrap_keys(keys: Column) -> Column:
    if keys.kind != "tuple":
        return Column(key[0] if key else None for key in keys)
    return keys.children[0] if keys.children else _core.repeat(None, len(keys))


def unwrap(pairs: Column) -> Column:
    keys, values = pairs.children
    return _core.tuples([unwrap_keys(keys), values])
