"""Pickles for records that have no native form, and columns as bytes.

Records are pickled one by one, but a class defined in a script has to travel by value, which costs kilobytes.
So a record names such a class by a token, and each block carries the definitions once.
"""

import io
import pickle
import sys
import threading
from typing import Any

import cloudpickle
import xxhash

from thresher import _core
from thresher._core import Column

_definitions: dict[int, bytes] = {}
_classes: dict[int, type] = {}
_tokens: dict[type, int | None] = {}
_idle = threading.local()

loads = pickle.loads


def _class_of(token: int) -> type:
    if token not in _classes:
        _classes[token] = cls = pickle.loads(_definitions[token])
        _tokens.setdefault(cls, token)
    return _classes[token]


def _token_of(cls: type) -> int | None:
    """None for a class that any process can import."""
    if cls not in _tokens:
        module = sys.modules.get(cls.__module__)
        if cls.__module__ != "__main__" and getattr(module, cls.__qualname__, None) is cls:
            _tokens[cls] = None
        else:
            definition = cloudpickle.dumps(cls)
            _tokens[cls] = token = xxhash.xxh3_64_intdigest(definition)
            _definitions[token], _classes[token] = definition, cls
    return _tokens[cls]


class _RecordPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and (token := _token_of(obj)) is not None:
            return _class_of, (token,)
        return super().reducer_override(obj)


def dumps(record: object) -> bytes:
    # A pickler costs more to make than to use. It is taken while busy, as a `__reduce__` may come back here.
    pickler = _idle.__dict__.pop("pickler", None) or _RecordPickler()
    pickler.dump(record)
    data: bytes = pickler.file.getvalue()
    pickler.file.seek(0)
    pickler.file.truncate()
    pickler.clear_memo()
    _idle.pickler = pickler
    return data


def forget_classes() -> None:
    """Call between attempts, so that the bytes an attempt writes do not depend on earlier ones."""
    _definitions.clear()
    _classes.clear()
    _tokens.clear()


def pack(column: Column) -> bytes:
    """Bytes that any process can `unpack`."""
    block = _core.encode(column)
    if _definitions and _core.has_any(column):
        return b"\0" + pickle.dumps((_definitions, block), pickle.HIGHEST_PROTOCOL)
    return block


def unpack(block: bytes | memoryview) -> Column:
    if block[0] == 0:  # `encode` never starts with a zero
        definitions, block = pickle.loads(block[1:])
        _definitions.update(definitions)
    return _core.decode(block)
