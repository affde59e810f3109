"""What the core needs to be told to size Python objects. See `native/shuffle/sizer.hpp`."""

import gc
import sys
from collections.abc import Callable, Collection
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from thresher._core import shuffle

# The bytes that an object holds beyond its type's own size, and the objects in it.
_Contents = tuple[int, Collection[object] | None]

_SHARED = (type, ModuleType, FunctionType, BuiltinFunctionType)


def object_bytes(value: object) -> int:
    """Costs a visit to every object that `value` holds."""
    return shuffle.object_bytes(value, describe)


def describe(cls: type) -> tuple[Callable[[Any], _Contents] | None, bool] | None:
    """How to find an object's contents if the garbage collector cannot, and whether it has a dict of attributes.

    None is for objects that records only refer to, such as classes.
    """
    if issubclass(cls, _SHARED):
        return None
    contents: Callable[[Any], _Contents] | None = None
    if (numpy := sys.modules.get("numpy")) and issubclass(cls, numpy.ndarray):
        contents = _array_contents
    elif (torch := sys.modules.get("torch")) and issubclass(cls, torch.Tensor):
        contents = _tensor_contents
    elif not issubclass(cls, tuple | list | dict | set | frozenset) and _sizes_itself(cls):
        contents = _own_contents
    return contents, bool(cls.__dictoffset__)


def _sizes_itself(cls: type) -> bool:
    """A method written in Python is not called: it may be slow, as pandas' is, and what it counts can be walked."""
    method: object = cls.__sizeof__
    return method is not object.__sizeof__ and not isinstance(method, FunctionType)


def _array_contents(array: Any) -> _Contents:
    """`sys.getsizeof` leaves out data that another object owns, as after unpickling."""
    return array.nbytes, array.flat if array.dtype.kind == "O" else None


def _tensor_contents(tensor: Any) -> _Contents:
    return tensor.element_size() * tensor.numel(), None


def _own_contents(value: object) -> _Contents:
    return value.__sizeof__(), gc.get_referents(value)
