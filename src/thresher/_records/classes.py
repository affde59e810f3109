"""Which classes have a record column: those whose objects are their fields and nothing else.

An object comes out of a column as it would out of a pickle, so a class with its own way of being pickled has none.
"""

import copyreg
import sys
from types import FunctionType, MemberDescriptorType
from typing import Any

from thresher._core import RecordType

MISSING = object()
_SCALARS = (("_datetime", "date"), ("_datetime", "datetime"), ("_datetime", "timedelta"), ("decimal", "Decimal"))
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__")
_LIFE_AND_LOOKUP = ("__del__", "__getattr__", "__getattribute__", "__new__", "__setattr__")
# What `namedtuple` gives a class, or what a class may define without changing how its objects work as tuples.
_TUPLE_EXTRAS = frozenset({"__new__", "__getnewargs__", "__repr__", "__str__", "__format__"})


def member(cls: type, name: str) -> Any:
    """What the class or a base of it holds under a name, or MISSING. None of the user's code runs."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def is_generated(cls: type, name: str) -> bool:
    """Whether a method is as `namedtuple` or `dataclass` wrote it for the fields of this class."""
    marker = "_field_defaults" if issubclass(cls, tuple) else "__dataclass_fields__"
    owner = next((base for base in cls.__mro__ if name in vars(base) or marker in vars(base)), object)
    method = vars(owner).get(name) if marker in vars(owner) else None
    method = getattr(method, "__func__", method) if type(method) in (classmethod, staticmethod) else method
    if type(method) is FunctionType and name == "__repr__":
        method = vars(method).get("__wrapped__", method)
    if type(method) is not FunctionType:
        return False
    if name == "__new__":
        return method.__code__.co_names == ("_tuple_new",)
    return method.__code__.co_qualname.startswith(("namedtuple.<locals>.", "__create_fn__.<locals>.", "_dataclass_"))


def is_attribute(record: RecordType, name: str) -> bool:
    """Whether the attribute of this name is the field of this name."""
    shared = member(record.cls, name)
    is_own = {"row": shared is MISSING, "namedtuple": type(shared).__name__ == "_tuplegetter", "dataclass": True}
    return name in record.names and is_own.get(record.form, False)


def record_type(cls: type) -> RecordType | None:
    if type(cls) is not type or cls in copyreg.dispatch_table:
        return None
    for module, name in _SCALARS:
        if cls is getattr(sys.modules.get(module), name, None):
            return RecordType(name.lower())  # type: ignore[arg-type]
    return stored_type(cls) if _is_named_tuple(cls) or _is_dataclass(cls) else None


def stored_type(cls: Any) -> RecordType:
    """The type of a named tuple or dataclass that has been found to have one, perhaps by another process."""
    shown = is_generated(cls, "__repr__")
    if issubclass(cls, tuple):
        return RecordType.of_class(cls, cls._fields, True, True, cls.__name__ if shown else "")
    fields = _fields(cls)
    compared = is_generated(cls, "__eq__") and _inherits(cls, "__ne__") and all(field.compare for field in fields)
    hashable = compared and is_generated(cls, "__hash__") and all(field.hash is None for field in fields)
    ordered = compared and all(is_generated(cls, name) for name in ("__lt__", "__le__", "__gt__", "__ge__"))
    label = cls.__qualname__ if shown and all(field.repr for field in fields) else ""
    return RecordType.of_class(cls, [field.name for field in fields], hashable, ordered, label)


def _fields(cls: Any) -> tuple[Any, ...]:
    import dataclasses

    return dataclasses.fields(cls)


def _inherits(cls: type, name: str, base: type = object) -> bool:
    return member(cls, name) is member(base, name)


def _is_named_tuple(cls: type) -> bool:
    if not issubclass(cls, tuple) or not is_generated(cls, "__new__"):
        return False
    names = member(cls, "_fields")
    if not names or names != member(cls, "__new__").__func__.__code__.co_varnames[1:]:
        return False
    special = {name for name in dir(tuple) if name.startswith("__") and callable(member(tuple, name))}
    special = (special | {*_PICKLING, *_LIFE_AND_LOOKUP, "__bool__"}) - _TUPLE_EXTRAS - {"__class_getitem__"}
    special -= {"__init_subclass__"}
    return is_generated(cls, "__getnewargs__") and all(_inherits(cls, name, tuple) for name in special)


def _is_dataclass(cls: type) -> bool:
    if type(member(cls, "__dataclass_fields__")) is not dict or not (names := [f.name for f in _fields(cls)]):
        return False
    own = {name for name in (*_PICKLING, *_LIFE_AND_LOOKUP) if not _inherits(cls, name)}
    own -= {name for name in own if is_generated(cls, name)}
    slots = {name for base in cls.__mro__ for name, held in vars(base).items() if type(held) is MemberDescriptorType}
    if cls.__dictoffset__:  # as it has after travelling by value, even if it was defined with slots
        return not (own or slots or any(hasattr(type(member(cls, name)), "__set__") for name in names))
    return not own and slots == set(names) and all(type(member(cls, name)) is MemberDescriptorType for name in names)
