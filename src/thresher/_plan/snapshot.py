"""Users' functions, frozen at the moment they are handed to the engine."""

import importlib
import pickle
import sys
import threading
from typing import Any, Generic, TypeVar

from thresher._records.pickling import CodePickler

T = TypeVar("T")

_taking = threading.local()
# Where the process-wide random generators are, by the name of their class.
_GENERATORS = {"Random": ("random", "_inst"), "RandomState": ("numpy.random.mtrand", "_rand")}


def _own_generator(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


class _Pickler(CodePickler):
    def reducer_override(self, obj: Any) -> Any:
        # `from random import random` captures one. Were it copied, every task would draw the same numbers.
        if (home := _GENERATORS.get(type(obj).__name__)) and obj is getattr(sys.modules.get(home[0]), home[1], None):
            return _own_generator, home
        return super().reducer_override(obj)


class Snapshot(Generic[T]):
    """A pickled value. Every `load` gives a private copy, so tasks never see each other's changes."""

    def __init__(self, value: T) -> None:
        # The driver looks at this rather than a copy: unpickling a script's class there would reset its attributes.
        self.original = value
        self.pinned: list[object] = []
        _taking.snapshot = self
        try:
            self._data = _Pickler.dumps(value)
        except pickle.PicklingError:
            raise
        except Exception as error:
            raise pickle.PicklingError(f"Could not serialize object: {type(error).__name__}: {error}") from error
        finally:
            _taking.snapshot = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_data": self._data}

    def load(self) -> T:
        value: T = pickle.loads(self._data)
        return value


def pin(owner: object) -> None:
    """Keeps `owner` alive on the driver for as long as the snapshot now being taken. Call it from `__reduce__`."""
    if snapshot := getattr(_taking, "snapshot", None):
        snapshot.pinned.append(owner)
