"""Values as text: `str`, `repr`, f-strings, `format` and `%`."""

from __future__ import annotations

import operator
import re
from string import Formatter
from typing import TYPE_CHECKING

from thresher._core import kernels as k
from thresher._lift import shapes
from thresher._lift.bytecode import build_string
from thresher._lift.operations import decimals
from thresher._lift.operations.numbers import as_float
from thresher._lift.operations.table import borrow, function, method
from thresher._lift.values import (
    NUMBERS,
    PLAIN_KINDS,
    SCALARS,
    Const,
    Either,
    Unsupported,
    Value,
    Var,
    constant,
    describe,
    elements,
    require,
    type_of,
)
from thresher._records.classes import member

if TYPE_CHECKING:
    from thresher._lift.tracer import Tracer

_EMPTY = Const("")


def _printable(t: Tracer, value: Value) -> Value:
    column = shapes.pack(t, value)
    if isinstance(column, Var) and not column.sample.kinds <= {*PLAIN_KINDS, "list"}:
        raise TypeError
    return column


def _has_own(value: Value, name: str) -> bool:
    """Whether it is a record or a date whose class defines this way of becoming text."""
    return type_of(value) not in SCALARS and member(type_of(value), name) is not member(object, name)


@function(repr)
def _repr(t: Tracer, value: Value, /) -> Value:
    if isinstance(column := shapes.pack(t, value), Var) and "decimal" in column.sample.kinds:
        decimals.digits(t)
    return t.emit(k.repr, column)


@function(str)
def _str(t: Tracer, value: Value, /) -> Value:
    if _has_own(value, "__str__"):
        raise TypeError
    return value if type_of(value) is str else _repr(t, value)


def _decimals(spec: str) -> int | None:
    """The N of a format `.Nf`."""
    return int(spec[1]) if len(spec) == 3 and spec[::2] == ".f" and spec[1] in "0123456789" else None


@function(format)
def _format(t: Tracer, value: Value, spec: Value = _EMPTY, /) -> Value:
    text = constant(spec, str)
    if _has_own(value, "__format__"):
        raise TypeError
    if not text or (text, type_of(value)) in (("d", int), ("s", str)):
        return _str(t, value)
    if (places := _decimals(text)) is not None:
        return t.emit(k.fixed_point, as_float(t, value), places)
    require(value, *NUMBERS, str)
    return borrow(t, format, [""], value, spec)


@method("format", str)
def _format_fields(t: Tracer, template: Value, /, *args: Value, **named: Value) -> Value:
    fields = list(Formatter().parse(constant(template, str)))
    names = [name for _, name, _, _ in fields if name is not None]
    if "" in names and any(name.isdigit() for name in names):
        raise TypeError
    values = named | {str(at): arg for at, arg in enumerate(args)}
    unnamed = iter(args)
    parts: list[Value] = []
    for literal, name, spec, conversion in fields:
        parts.append(Const(literal))
        if name is not None:
            value = values.get(name) if name else next(unnamed, None)
            if value is None or "{" in (spec or "") or conversion not in (None, "s", "r"):
                raise TypeError
            if conversion:
                value = t.apply(str if conversion == "s" else repr, value)
            parts.append(t.apply(format, value, Const(spec)))
    return t.apply(build_string, *parts)


def _number(t: Tracer, value: Value) -> Value:
    if isinstance(value, Either):
        return t.branch(value.mask, lambda: _number(t, value.yes), lambda: _number(t, value.no))
    if type_of(value) not in NUMBERS:
        raise Unsupported(f"{describe(value)} formatted as a number")
    return value


@function(operator.mod, operator.imod)
def _interpolate(t: Tracer, template: Value, values: Value, /) -> Value:
    require(template, str)
    require(values, *NUMBERS, str, tuple, type(None))
    fixed = elements(values) if type_of(values) is tuple else [values]
    literals = re.split(r"%(s|r|d|\.[0-9]f)", constant(template, str))
    specs, literals = literals[1::2], literals[::2]
    if fixed is None or len(fixed) != len(specs) or any("%" in literal for literal in literals):
        if "*" in constant(template, str):
            raise TypeError
        return borrow(t, operator.mod, [""], template, _printable(t, values))
    parts: list[Value] = [Const(literals[0])]
    for spec, value, literal in zip(specs, fixed, literals[1:], strict=True):
        if spec not in ("s", "r"):
            value = _number(t, value)
        if spec == "d":
            value = t.apply(int, t.apply(operator.pos, value))
        parts += [
            t.apply(format, value, Const(spec)) if "f" in spec else t.apply(repr if spec == "r" else str, value),
            Const(literal),
        ]
    return t.apply(build_string, *parts)
