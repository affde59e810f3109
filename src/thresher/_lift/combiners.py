"""Recognising the three functions of a combiner that amount to a map and a reducer, both of which can be lifted.

A sum with a count is the usual one: `(a[0] + v, a[1] + 1)` is the reducer `(a[0] + b[0], a[1] + b[1])` of `b = (v, 1)`.
"""

import operator
from collections.abc import Callable
from typing import Any

from thresher._core import Column
from thresher._lift.captures import Captures
from thresher._lift.neighbours import Neighbours
from thresher._lift.tracer import Tracer
from thresher._lift.values import Const, Either, Items, Unknown, Unsupported, is_plain

_Binary = Callable[[Any, Any], Any]


def is_map_and_reduce(
    create: Callable[[Any], Any], merge_value: _Binary, merge_combiners: _Binary, neighbours: Neighbours
) -> bool:
    """Whether `merge_value(a, v)` is `merge_combiners(a, create(v))` for numbers and text, if that is a fold."""
    t = Tracer(Column(()), Captures(neighbours), running=False)
    so_far, value = Unknown(), Unknown()
    try:
        direct = t.call(Const(merge_value), [so_far, value])
        before = len(t.unknowns)
        created = t.call(Const(create), [value])
        starts = set(t.unknowns[before:])
        indirect = t.call(Const(merge_combiners), [so_far, created])
    except Unsupported:
        return False
    numbering = _Numbering(so_far, starts)
    same = numbering.of(direct) == numbering.of(indirect)
    # Whatever else the functions do might raise.
    return same and not t.abandoned and all(operation in numbering.seen for operation in t.unknowns)


class _Numbering:
    """Gives expressions that mean the same one number."""

    def __init__(self, so_far: Unknown, starts: set[Unknown]) -> None:
        """`starts` are the operations that make a key's first value."""
        self.seen: dict[Unknown, int] = {}
        self._so_far, self._starts = so_far, starts
        self._numbers: dict[object, int] = {}

    def of(self, value: object) -> int:
        if isinstance(value, Unknown) and value in self.seen:
            return self.seen[value]
        if (field := _resolved(value)) is not value:
            number = self.of(field)
        else:
            number = self._numbers.setdefault(self._form(value), len(self._numbers))
        if isinstance(value, Unknown):
            self.seen[value] = number
        return number

    def _form(self, value: object) -> object:
        match value:
            case Const():
                return repr(value.value) if is_plain(value.value) else id(value.value)
            case Items():
                return value.cls, *map(self.of, value.values)
            case Either():
                return Either, *map(self.of, (value.mask, value.yes, value.no))
            case Unknown(operation=operation, args=[whole, _]) if operation is Tracer.unpack and self._is_held(whole):
                return self._form(whole)  # its length is the fold's
            case Unknown(operation=operation, args=[held, term]) if self._is_held(held):
                return operation, self.of(held), self.of(self._without_start(operation, term))
            case Unknown(operation=operation) if operation is not None:
                return operation, *map(self.of, value.args)
        return value

    def _is_held(self, value: object) -> bool:
        """Whether this is the value so far, or a field of it."""
        while isinstance(value, Unknown) and value.operation in (operator.getitem, Tracer.unpack):
            value = value.args[0]
        return value is self._so_far

    def _without_start(self, operation: object, term: object) -> object:
        """`a` began from the same start, so `a + (0 + x)` is `a + x`, and `max(a, max(z, x))` is `max(a, x)`."""
        match made := _resolved(term):
            case Unknown(args=[Const(value=start), rest]) if made in self._starts and made.operation is operation:
                neutral = (
                    repr(start) in ("0", "0.0")
                    if operation in (operator.add, operator.iadd)
                    else operation in (min, max)
                )
                if type(start) in (int, float) and neutral:
                    self.of(term)
                    return rest
        return term


def _resolved(value: object) -> object:
    """The field itself, for a field of a tuple that is written out."""
    match value:
        case Unknown(operation=operator.getitem, args=[whole, Const(value=int(at))]):
            if isinstance(whole := _resolved(whole), Items) and whole.cls is tuple and 0 <= at < len(whole.values):
                return _resolved(whole.values[at])
    return value
