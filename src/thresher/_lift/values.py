"""What a variable holds while a function is traced: a description of its value in every row at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._records import ResultIterable

SCALARS = (bool, int, float, str, bytes)
NUMBERS = (bool, int, float)
TEXTS = (str, bytes)
PLAIN_KINDS = frozenset({"none", "bool", "int", "float", "str", "bytes", "tuple", "optional"})
_TYPES = {cls.__name__: cls for cls in (*SCALARS, list, tuple)} | {"group": ResultIterable}


class Unsupported(Exception):
    """The rows that get here have to run in CPython, because of `construct`."""

    def __init__(self, construct: str) -> None:
        self.construct = construct
        self.line = 0


class Raises(Unsupported):
    """The rows that get here fail in CPython too, so nothing is lost by not lifting them."""


class Mismatch(Unsupported, TypeError):
    """An operation is not for values of these types. Another entry in the table may be."""

    def __init__(self) -> None:
        super().__init__("an operation on values of these types")


class Value:
    """Values are compared by identity."""

    def __repr__(self) -> str:
        return describe(self)


class Const(Value):
    def __init__(self, value: Any) -> None:
        self.value = value


TRUE: Value = Const(True)
FALSE: Value = Const(False)
NONE: Value = Const(None)
# An empty slot on the stack, or a variable that may have no value.
UNSET = Value()


class Scope:
    """A set of rows: the input's, those that pass a filter, or one for each turn of a loop."""

    anchor: Var  # any column with this many rows
    origins: Var  # for each row, the parent's row that it comes from; never decreasing
    layout: Var | None = None  # of a loop: a list for each row of the parent, with an item for each turn

    def __init__(self, parent: Scope | None) -> None:
        self.parent = parent

    def lineage(self) -> Iterator[Scope]:
        """This scope and those around it, innermost first."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class Var(Value):
    """The column that `kernel(*args)` gives. `sample` is that column for the rows being traced, and shows its shape."""

    def __init__(self, kernel: Callable[..., Any], args: Sequence[Any], scope: Scope, sample: Any, serial: int) -> None:
        self.kernel, self.args, self.scope, self.serial = kernel, args, scope, serial
        self.can_miss = isinstance(sample, tuple)
        self.sample: Column = sample[0] if self.can_miss else sample


class Items(Value):
    """A tuple, list, named tuple or slice whose length is the same in every row."""

    def __init__(self, cls: type, values: Sequence[Value]) -> None:
        self.cls, self.values = cls, values


class Record(Value):
    """A dict whose keys are the same in every row."""

    def __init__(self, fields: dict[Any, Value]) -> None:
        self.fields = fields


class Entries(Value):
    """A dict whose keys vary, as the list of its (key, value) pairs. It can only be handed on as a result."""

    def __init__(self, pairs: Value) -> None:
        self.pairs = pairs


class Either(Value):
    """`yes` in the rows of `mask` and `no` in the others, where one column cannot hold both."""

    def __init__(self, mask: Value, yes: Value, no: Value) -> None:
        self.mask, self.yes, self.no = mask, yes, no


class Piece(NamedTuple):
    """An item that is appended in each row of `scope` that `mask` picks."""

    scope: Scope
    mask: Value
    item: Value


class Builder(Value):
    """A list that is still being appended to, by the frame that is its `owner`. Reading it ends that."""

    def __init__(self, scope: Scope, mask: Value, owner: object = None) -> None:
        self.scope, self.mask, self.owner = scope, mask, owner
        self.pieces: list[Piece] = []


class Carried:
    """What a variable brings into a turn of a loop, given the value that it has before the first."""

    def __init__(self, first: Value) -> None:
        self.first: Value = first.start.first if isinstance(first, Total) else first
        self.used = False


class Total(Value):
    """A carried value plus `terms`. All that can be done with it is to add more."""

    def __init__(self, start: Carried, terms: tuple[Piece, ...] = ()) -> None:
        self.start, self.terms = start, terms


class View(Value):
    """A set, range or iterator, as the list of what went into it."""

    def __init__(self, cls: type, of: Value, scope: Scope) -> None:
        self.cls, self.of, self.scope = cls, of, scope
        self.used = False


class Match(Value):
    def __init__(self, pattern: re.Pattern[str], groups: Sequence[Value]) -> None:
        self.pattern, self.groups = pattern, groups


class Document(Value):
    """A JSON object, as a list of its keys and the text of their values."""

    def __init__(self, members: Value) -> None:
        self.members = members


@dataclass(eq=False)
class Closure(Value):
    """A function written in Python. A cell is a real one, or the value of a traced function's variable."""

    code: CodeType
    namespaces: tuple[dict[str, Any], dict[str, Any]]
    cells: Sequence[Any] = ()
    defaults: Sequence[Value] = ()
    keyword_defaults: dict[str, Value] = field(default_factory=dict)


class Method(Value):
    def __init__(self, owner: Value, name: str) -> None:
        self.owner, self.name = owner, name


class Unknown(Value):
    """A value whose type is not known, and how it was made. Reducers and `explain` trace with these."""

    def __init__(self, operation: object = None, args: Sequence[Any] = ()) -> None:
        self.operation, self.args = operation, args


def type_of(value: Value) -> Any:
    """The value's exact type in every row, or `object` if there is none."""
    match value:
        case Var(sample=sample):
            return _TYPES.get(sample.flavor if sample.kind == "list" else sample.kind, object)
        case Const():
            return type(value.value)
        case Items() | View():
            return value.cls
        case Builder():
            return list
        case Record() | Document():
            return dict
        case Match():
            return re.Match
    return object


def describe(value: Value) -> str:
    if isinstance(value, Total):
        return "a variable that the loop changes"
    cls = dict if isinstance(value, Entries) else type_of(value)
    if cls in (object, type(None)):
        return "a value of mixed or other type" if cls is object else "None"
    return f"{'an' if cls.__name__[0] in 'aeiouAEIOU' else 'a'} {cls.__name__}"


def is_plain(value: object) -> bool:
    """Whether a Python object can never change, and has no behaviour but that of the built-in types."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return value is None or type(value) in SCALARS


def is_none(value: Value) -> bool:
    return isinstance(value, Const) and value.value is None


def constant(value: Value, *types: type) -> Any:
    """The Python object behind an argument that has to be the same in every row."""
    if not isinstance(value, Const):
        raise Unsupported("an argument that has to be a constant")
    if type(value.value) not in types:
        raise Mismatch
    return value.value


def require(value: Value, *types: type) -> Any:
    """The value's type, which has to be one of these."""
    if (cls := type_of(value)) not in types:
        raise Mismatch
    return cls


def is_hashable(value: Value) -> bool:
    """Whether `hash` is sure to work, and to run none of the user's code."""
    match value:
        case Var():
            return value.sample.kinds <= PLAIN_KINDS
        case Either():
            return is_hashable(value.yes) and is_hashable(value.no)
        case Items():
            return value.cls is tuple and all(map(is_hashable, value.values))
    return isinstance(value, Unknown) or (isinstance(value, Const) and is_plain(value.value))


def entry(key: Value, value: Value) -> Value:
    """A pair for `Entries`."""
    if not (isinstance(key, Unknown) or type_of(key) in (int, str, bytes)) or not is_hashable(value):
        raise Unsupported(f"a dict from {describe(key)} to {describe(value)}")
    return Items(tuple, [key, value])


def elements(value: Value) -> Sequence[Value] | None:
    """The items of a tuple or list, if their number is the same in every row."""
    if isinstance(value, Const) and type(value.value) is tuple:
        return [Const(item) for item in value.value]
    return value.values if isinstance(value, Items) and value.cls is not slice else None
