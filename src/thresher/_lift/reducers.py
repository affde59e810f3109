"""Recognising reducers that can run unboxed, by tracing them on two values of unknown type."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from thresher._core import Column
from thresher._core import kernels as k
from thresher._lift.captures import Captures
from thresher._lift.neighbours import Neighbours
from thresher._lift.objects import code_of
from thresher._lift.tracer import Tracer
from thresher._lift.values import Const, Items, Unknown, Unsupported, Value
from thresher._shuffle.folds import Fold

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
_Path = tuple[int, ...]


def trace_reducer(func: Callable[[Any, Any], Any], neighbours: Neighbours) -> Fold:
    """The fold that means the same as `func`, for all the values that the fold accepts."""
    t = Tracer(Column(()), Captures(neighbours), running=False)
    code = code_of(func)
    t.filename = code.co_filename if code else ""
    matcher = _Matcher()
    result = t.call(Const(func), matcher.arguments)
    with suppress(Unsupported):
        fold = matcher.fold(result, ())
        # Whatever else the function does might raise.
        if not t.abandoned and matcher.understood.issuperset(t.unknowns):
            return fold
    raise t.gaps[0] if t.gaps else Unsupported("it is not made of +, min and max alone")


class _Matcher:
    def __init__(self) -> None:
        self.arguments = Unknown(), Unknown()
        self.understood: set[Value] = set()
        self._lengths: dict[_Path, int] = {}

    def fold(self, result: Value, path: _Path) -> Fold:
        """How `result` combines the fields of the two arguments that are at `path`."""
        if isinstance(result, Items) and result.cls is tuple and result.values:
            self._lengths[path] = len(result.values)
            return tuple(self.fold(field, (*path, at)) for at, field in enumerate(result.values))
        if (side := self._side(result, path)) is not None:
            return "last" if side else "first"
        if isinstance(result, Unknown):
            self.understood.add(result)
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
        return _CHOICES[_MIRRORED[comparison] if self._are_swapped(test.args, path) else comparison][swapped]

    def _are_swapped(self, values: Any, path: _Path) -> bool:
        sides = [self._side(value, path) for value in values]
        if sides not in ([0, 1], [1, 0]):
            raise Unsupported("not the same field of each argument")
        return sides == [1, 0]

    def _side(self, value: Value, path: _Path) -> int | None:
        """Which argument's field at `path` this is."""
        if not path:
            return self.arguments.index(value) if value in self.arguments else None
        if not isinstance(value, Unknown) or value.operation is not operator.getitem:
            return None
        whole, index = value.args
        if not isinstance(index, Const) or type(index.value) is not int or index.value != path[-1]:
            return None
        used = [value]
        if (
            isinstance(whole, Unknown)
            and whole.operation is Tracer.unpack
            and whole.args[1] == self._lengths[path[:-1]]
        ):
            used.append(whole)
            whole = whole.args[0]
        if (side := self._side(whole, path[:-1])) is not None:
            self.understood.update(used)
        return side
