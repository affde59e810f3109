"""Pickles for records that have no native form, and columns as bytes.

Records are encoded one by one, but naming a class is slow, and one defined in a script has to travel by value, which
costs kilobytes. So a record names a class by a token, and each file or result carries its definition once.
The core's encoder, `native/columns/any.hpp`, calls the public names here.
"""

import io
import pickle
import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from types import CodeType
from typing import Any

import cloudpickle
import xxhash

from thresher import _core
from thresher._core import Column, RecordType
from thresher._records import classes

_definitions: dict[int, bytes] = {}
# The checksums of the runs of definitions that have been read from block files.
fetched: set[int] = set()
_idle = threading.local()

loads = pickle.loads


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file name of code that travels by value. cloudpickle drops it, and tracebacks point to it."""

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:
            # Copied as cloudpickle copies the rest, so that the bytes do not depend on which strings are shared.
            return _code_in, ("".join(obj.co_filename), self.dispatch_table[CodeType](obj)[1])
        return super().reducer_override(obj)

    @classmethod
    def dumps(cls, value: object) -> bytes:
        cls(file := io.BytesIO()).dump(value)
        return file.getvalue()


def _code_in(filename: str, fields: tuple[Any, ...]) -> CodeType:
    return CodeType(*fields).replace(co_filename=filename)


class _Tokens(dict[Any, int | None]):
    def __missing__(self, thing: Any) -> int | None:
        """None for a function that cannot be imported: unlike a class, it may carry state of its own."""
        if not isinstance(thing, type):
            module = None if thing.__module__ == "__main__" else sys.modules.get(thing.__module__)
            if getattr(module, thing.__qualname__, None) is not thing:
                return None
        definition = CodePickler.dumps(thing)
        self[thing] = token = xxhash.xxh3_64_intdigest(definition) >> 8
        _definitions[token], named[token] = definition, thing
        return token


class _Named(dict[int, Any]):
    def __missing__(self, token: int) -> Any:
        self[token] = thing = pickle.loads(_definitions[token])
        tokens.setdefault(thing, token)
        return thing


class _Reducible(dict[type, bool]):
    def __missing__(self, cls: type) -> bool:
        self[cls] = found = cls not in cloudpickle.Pickler.dispatch_table
        return found


class _RecordTypes(dict[type, RecordType | None]):
    def __missing__(self, cls: type) -> RecordType | None:
        self[cls] = found = classes.record_type(cls)
        return found


class _StoredTypes(dict[int, RecordType]):
    def __missing__(self, token: int) -> RecordType:
        self[token] = found = classes.stored_type(named[token])
        return found


tokens, named, reducible = _Tokens(), _Named(), _Reducible()
record_types, stored_types = _RecordTypes(), _StoredTypes()


def refill(container: Any, items: list[Any] | None, entries: list[tuple[Any, Any]] | None) -> None:
    if items and hasattr(container, "extend"):
        container.extend(items)
    else:
        for item in items or ():
            container.append(item)
    for key, value in entries or ():
        container[key] = value


def _class_of(token: int) -> Any:
    return named[token]


class _RecordPickler(CodePickler):
    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, obj: Any) -> Any:
        return (_class_of, (tokens[obj],)) if isinstance(obj, type) else super().reducer_override(obj)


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
    for table in _definitions, fetched, tokens, named, reducible, record_types, stored_types:
        table.clear()


class Definitions:
    """Hands out each class's definition once, for one file or result."""

    def __init__(self) -> None:
        self._sent = 0

    def unsent(self) -> bytes:
        """For `learn`: those that have come into use since the last call. Empty if there are none."""
        if self._sent == len(_definitions):
            return b""
        fresh = dict(islice(_definitions.copy().items(), self._sent, None))
        self._sent += len(fresh)
        return pickle.dumps(fresh, pickle.HIGHEST_PROTOCOL)


def learn(definitions: bytes | memoryview) -> None:
    _definitions.update(pickle.loads(definitions))


def pack_all(columns: Iterable[Column]) -> Iterator[bytes]:
    """Blocks that any process can `unpack`, in the same order."""
    definitions = Definitions()
    for column in columns:
        block = _core.encode(column)
        unsent = _core.has_classes(column) and definitions.unsent()
        yield b"\0" + pickle.dumps((unsent, block), pickle.HIGHEST_PROTOCOL) if unsent else block


def pack(column: Column) -> bytes:
    return next(pack_all([column]))


def unpack(block: bytes | memoryview) -> Column:
    if block[0] == 0:  # `encode` never starts with a zero
        definitions, block = pickle.loads(block[1:])
        learn(definitions)
    return _core.decode(block)
