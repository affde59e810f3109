"""Recognising reducers that can run unboxed, by tracing them on two values of unknown type."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from thresher._core import Column, RecordType
from thresher._core import kernels as k
from thresher._lift.captures import Captures
from thresher._lift.idioms import meaning_of
from thresher._lift.neighbours import Neighbours
from thresher._lift.objects import code_of
from thresher._lift.tracer import Tracer
from thresher._lift.values import Const, Instance, Items, Mutable, Record, Unknown, Unsupported, Value, record_type_of
from thresher._records.classes import is_attribute
from thresher._shuffle.collected import Choice
from thresher._shuffle.folds import Fold, RecordFold

# By operation, for the arguments (a, b) and (b, a).
_CALLS: dict[object, tuple[Fold, Fold]] = {
    operator.add: ("add", "radd"),
    operator.iadd: ("add", "radd"),
    min: ("min", "rmin"),
    max: ("max", "rmax"),
}
# By the comparison of a with b, for `a if ... else b` and `b if ... else a`.
_CHOICES: dict[object, tuple[Fold, Fold]] = {
    operator.lt: ("rmin", "max"),
    operator.gt: ("rmax", "min"),
    operator.le: ("keep_le", "take_le"),
    operator.ge: ("keep_ge", "take_ge"),
}
_MIRRORED = {operator.lt: operator.gt, operator.gt: operator.lt, operator.le: operator.ge, operator.ge: operator.le}


class _Field(NamedTuple):
    """One of `length` fields, and the operations and keys that give it."""

    length: int
    ways: list[tuple[object, object]]


_Path = tuple[_Field, ...]


def _record_of(result: Value) -> RecordType | None:
    if (
        isinstance(result, Record)
        and result.fields
        and all(type(key) is str and key.isprintable() for key in result.fields)
    ):
        return RecordType("dict", list(result.fields))
    if isinstance(result, Instance) and tuple(result.fields) != result.record.names:
        return None
    return record_type_of(result)


def _field(record: RecordType, at: int) -> _Field:
    name, form = record.names[at], record.form
    ways: list[tuple[object, object]] = [(operator.getitem, at)] * (form in ("row", "namedtuple"))
    if record.names.index(name) == at:
        ways += [(operator.getitem, name)] * (form in ("row", "dict"))
        ways += [(getattr, name)] * is_attribute(record, name)
    return _Field(len(record.names), ways)


def trace_reducer(func: Callable[[Any, Any], Any], neighbours: Neighbours) -> Fold:
    """The fold that means the same as `func`, for all the values that the fold accepts."""
    if (meaning := meaning_of(func)) in ("extend", "counts"):
        return "extend" if meaning == "extend" else "counts"
    t = Tracer(Column(()), Captures(neighbours), running=False)
    code = code_of(func)
    t.filename = code.co_filename if code else ""
    matcher = _Matcher(t)
    result = t.call(Const(func), matcher.arguments)
    with suppress(Unsupported):
        fold = matcher.fold(result, ())
        # Whatever else the function does might raise.
        if not t.abandoned and matcher.understood.issuperset(t.unknowns):
            return fold
    raise t.gaps[0] if t.gaps else Unsupported("it is not one of the reducers that have a kernel")


def _index_of(value: Value) -> int | None:
    """`n`, if this is `something[n]`."""
    match value:
        case Unknown(operation=operator.getitem, args=[_, Const(value=index)]) if type(index) is int:
            return index
        case Unknown(operation="__call__", args=[Const(value=operator.itemgetter() as getter), _]):
            indexes = getter.__reduce__()[1]
            return indexes[0] if len(indexes) == 1 and type(indexes[0]) is int else None
    return None


def _is_of_stranger(value: Unknown, arguments: tuple[Unknown, Unknown]) -> bool:
    wholes = [arg for arg in value.args if isinstance(arg, Unknown)]
    return _index_of(value) is not None and all(whole.operation is None and whole not in arguments for whole in wholes)


class _Matcher:
    def __init__(self, t: Tracer) -> None:
        self._t = t
        self.arguments = Unknown(), Unknown()
        self.understood: set[Value] = set()

    def fold(self, result: Value, path: _Path) -> Fold:
        """How `result` combines the fields of the two arguments that are at `path`."""
        if isinstance(result, Items) and result.cls is tuple and result.values:
            places = [_Field(len(result.values), [(operator.getitem, at)]) for at in range(len(result.values))]
            return tuple(self.fold(field, (*path, place)) for field, place in zip(result.values, places, strict=True))
        if isinstance(result, Items | Mutable) and (record := _record_of(result)):
            fields = result.values if isinstance(result, Items) else result.fields.values()
            return RecordFold(
                record, tuple(self.fold(field, (*path, _field(record, at))) for at, field in enumerate(fields))
            )
        if (side := self._side(result, path)) is not None:
            return "last" if side else "first"
        if isinstance(result, Unknown):
            self.understood.add(result)
            if result.operation in (min, max) and len(result.args) == 3 and not path:
                return self._by_key(result)
            if result.operation in _CALLS:
                return _CALLS[result.operation][self._are_swapped(result.args, path)]
            if result.operation is k.choose:
                return self._choice(result.args[0], self._are_swapped(result.args[1:], path), path)
        raise Unsupported("not a fold")

    def _choice(self, test: Value, swapped: bool, path: _Path) -> Fold:
        while isinstance(test, Unknown) and test.operation in (k.negate, operator.not_, bool):
            self.understood.add(test)
            test, swapped = test.args[0], swapped ^ (test.operation is not bool)
        if not isinstance(test, Unknown) or test.operation not in _MIRRORED:
            raise Unsupported("not a comparison")
        self.understood.add(test)
        comparison: Any = test.operation
        field = None if path else _index_of(test.args[0])
        if field is not None:
            path = (_Field(0, [(operator.getitem, field)]),)
        fold = _CHOICES[_MIRRORED[comparison] if self._are_swapped(test.args, path) else comparison][swapped]
        return fold if field is None else Choice(str(fold), field)

    def _by_key(self, call: Unknown) -> Fold:
        """`max(a, b, key=f)`, where `f` gives one field."""
        *values, keyword = call.args
        if type(keyword) is not tuple or keyword[0] != "key":
            raise Unsupported("not a fold")
        # The tracer has itself tried the key, on a value that is neither argument.
        self.understood.update(each for each in self._t.unknowns if _is_of_stranger(each, self.arguments))
        key = self._t.call(keyword[1], [argument := Unknown()])
        if not isinstance(key, Unknown) or (field := _index_of(key)) is None or argument not in key.args:
            raise Unsupported("not a field")
        self.understood.add(key)
        return Choice(str(_CALLS[call.operation][self._are_swapped(values, ())]), field)

    def _are_swapped(self, values: Any, path: _Path) -> bool:
        sides = [self._side(value, path) for value in values]
        if sides not in ([0, 1], [1, 0]):
            raise Unsupported("not the same field of each argument")
        return sides == [1, 0]

    def _side(self, value: Value, path: _Path) -> int | None:
        """Which argument's field at `path` this is."""
        if not path:
            return self.arguments.index(value) if value in self.arguments else None
        if not isinstance(value, Unknown) or value.operation not in (operator.getitem, getattr):
            return None
        whole, key = value.args
        key = key.value if isinstance(key, Const) else key
        if type(key) not in (int, str) or (value.operation, key) not in path[-1].ways:
            return None
        used = [value]
        if isinstance(whole, Unknown) and whole.operation is Tracer.unpack and whole.args[1] == path[-1].length:
            used.append(whole)
            whole = whole.args[0]
        if (side := self._side(whole, path[:-1])) is not None:
            self.understood.update(used)
        return side
