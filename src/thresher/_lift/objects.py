"""Looking into users' objects without running any of their code."""

from functools import lru_cache, partial
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

MISSING = object()
_CACHED = type(lru_cache(print))
_NAMED_TUPLE_METHODS = {
    "__new__",
    "__repr__",
    "__getnewargs__",
    "__replace__",
    "__annotate_func__",
    "_replace",
    "_asdict",
}


def code_of(func: object) -> CodeType | None:
    while type(func) in (partial, MethodType):
        func = func.func if isinstance(func, partial) else func.__func__  # type: ignore[attr-defined]
    return func.__code__ if type(func) is FunctionType else None


def name_of(thing: Any) -> str:
    named = FunctionType, BuiltinFunctionType, MethodType, MethodDescriptorType, type, ModuleType
    if type(thing) is _CACHED:
        thing = thing.__wrapped__
    return str((thing if issubclass(type(thing), named) else type(thing)).__name__)


def cell_contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _inherited(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def stored_attribute(owner: Any, name: str) -> Any:
    """An attribute that is stored in a module, class or object, or a plain method. MISSING if it is computed."""
    cls = type(owner)
    is_class = issubclass(cls, type)
    shared = _inherited(owner if is_class else cls, name)
    if type(_inherited(cls, "__getattribute__")) is FunctionType or _inherited(cls, "__dict__") is MISSING:
        return MISSING
    if is_class and _inherited(cls, name) is not MISSING:
        return MISSING
    if hasattr(type(shared), "__get__") and type(shared) not in (FunctionType, staticmethod, classmethod):
        return MISSING
    if not is_class and name in vars(owner):
        return vars(owner)[name]
    if type(shared) is staticmethod:
        return shared.__func__
    if type(shared) is classmethod:
        return MethodType(shared.__func__, owner if is_class else cls)
    return MethodType(shared, owner) if type(shared) is FunctionType and not is_class else shared


def is_same(a: object, b: object) -> bool:
    """Identity, but for methods, which are bound anew at each look."""
    if type(a) is MethodType and type(b) is MethodType:
        return a.__func__ is b.__func__ and a.__self__ is b.__self__
    return a is b


def is_bare_named_tuple(cls: type) -> bool:
    """Whether a class has nothing but what `namedtuple` gives it."""
    if cls.__bases__ != (tuple,) or "_field_defaults" not in vars(cls):
        return False
    own = vars(cls).keys() - _NAMED_TUPLE_METHODS - {*cls._fields, "_fields", "_field_defaults", "_make"}  # type: ignore[attr-defined]
    return all(name.startswith("__") and not callable(vars(cls)[name]) for name in own)
