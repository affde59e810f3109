"""Decimals. Kernels do what needs no rounding, and `quantize`; CPython is borrowed for the rest."""

from __future__ import annotations

import decimal
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from thresher._core import kernels as k
from thresher._lift.operations.table import borrow, evaluate_constant, function, method
from thresher._lift.values import NONE, TEXTS, Const, Value, constant, is_none, is_plain, require, type_of

if TYPE_CHECKING:
    from thresher._lift.tracer import Tracer

_ZERO = Const(0)
_EXAMPLE = [Decimal(0)]
_MOST_DIGITS = 38


def _context() -> tuple[int, str] | None:
    """The precision and rounding, if the rest is as kernels take it to be."""
    context = decimal.getcontext()
    usual = context.Emax > 99_999 and context.Emin < -99_999 and not context.clamp and context.capitals
    traps = (context.traps[signal] for signal in (decimal.Inexact, decimal.Rounded, decimal.FloatOperation))
    return (context.prec, context.rounding) if usual and not any(traps) and "FLOOR" not in context.rounding else None


def digits(t: Tracer) -> int:
    """How many digits a result may have. Whatever depends on the context calls this, so that the context is guarded."""
    if (context := t.captures.setting("the decimal context", _context)) is None:
        raise TypeError
    return int(min(context[0], _MOST_DIGITS))


def _operands(*values: Value) -> None:
    """At least one is a Decimal, and the others are ints."""
    if Decimal not in {require(value, Decimal, int) for value in values}:
        raise TypeError


@function(Decimal)
def _decimal(t: Tracer, value: Value = _ZERO, /) -> Value:
    cls = require(value, Decimal, int, float, str)
    digits(t)
    if cls is Decimal:
        return value
    if (folded := evaluate_constant(Decimal, value)) and is_plain(folded.value):
        return folded
    if cls is float:
        return borrow(t, Decimal, _EXAMPLE, value)
    return t.emit(k.parse_decimals, value) if cls is str else t.emit(k.add_decimals, value, _ZERO, _MOST_DIGITS)


def _binary(name: str, kernel: Callable[..., Any] | None) -> None:
    plain = getattr(operator, name)

    @function(plain, getattr(operator, f"i{name}"))
    def entry(t: Tracer, a: Value, b: Value, /) -> Value:
        _operands(a, b)
        precision = digits(t)
        return t.emit(kernel, a, b, precision) if kernel else borrow(t, plain, _EXAMPLE, a, b)


_binary("add", k.add_decimals)
_binary("sub", k.subtract_decimals)
_binary("mul", k.multiply_decimals)
for _name in "truediv", "floordiv", "mod":
    _binary(_name, None)


def _exactly(t: Tracer, number: Value) -> Value:
    """A constant float as the Decimal that it is compared as."""
    return _decimal(t, number) if isinstance(number, Const) and type(number.value) is float else number


def _comparison(func: Any) -> None:
    @function(func)
    def entry(t: Tracer, a: Value, b: Value, /) -> Value:
        if Decimal in (type_of(a), type_of(b)):
            a, b = _exactly(t, a), _exactly(t, b)
        _operands(a, b)
        return t.apply(func, t.emit(k.compare_decimals, a, b), _ZERO)


for _func in operator.eq, operator.lt, operator.le, operator.gt, operator.ge:
    _comparison(_func)


@function(operator.eq)
def _equal_unlike(t: Tracer, a: Value, b: Value, /) -> Value:
    if {type_of(a), type_of(b)} not in [{Decimal, other} for other in (*TEXTS, type(None))]:
        raise TypeError
    return Const(False)


@function(bool, operator.truth)
def _truth(t: Tracer, value: Value, /) -> Value:
    _operands(value)
    return t.apply(operator.ne, value, _ZERO)


@function(operator.neg)
def _negate(t: Tracer, value: Value, /) -> Value:
    _operands(value)
    return t.emit(k.subtract_decimals, t.emit(k.subtract_decimals, value, value, 1), value, digits(t))


@function(abs)
def _absolute(t: Tracer, value: Value, /) -> Value:
    negated = _negate(t, value)
    return t.emit(k.choose, t.apply(operator.lt, value, _ZERO), negated, value)


@function(str)
def _str(t: Tracer, value: Value, /) -> Value:
    _operands(value)
    digits(t)
    return t.emit(k.decimal_texts, value)


@function(float)
def _float(t: Tracer, value: Value, /) -> Value:
    _operands(value)
    return t.emit(k.parse_floats, t.emit(k.decimal_texts, value))


def _borrowed(func: Any, example: object, *types: type) -> None:
    @function(func)
    def entry(t: Tracer, value: Value, /, *args: Value) -> Value:
        _operands(value)
        digits(t)
        for arg, cls in zip(args, types, strict=True):
            constant(arg, cls)
        return borrow(t, func, [example], value, *args)


_borrowed(int, 0)
_borrowed(format, "", str)


@function(format)
def _format(t: Tracer, value: Value, /) -> Value:
    return _str(t, value)


def _rounded(t: Tracer, value: Value, exponent: int, rounding: Value) -> Value:
    precision = digits(t)
    mode = decimal.getcontext().rounding if is_none(rounding) else constant(rounding, str)
    if mode in (decimal.ROUND_HALF_EVEN, decimal.ROUND_HALF_UP):
        return t.emit(k.round_decimals, value, exponent, mode == decimal.ROUND_HALF_EVEN, precision)
    return borrow(t, Decimal.quantize, _EXAMPLE, value, Const(Decimal((0, (1,), exponent))), Const(mode))


@method("quantize", Decimal)
def _quantize(t: Tracer, value: Value, /, exp: Value, rounding: Value = NONE) -> Value:
    return _rounded(t, value, operator.index(constant(exp, Decimal).as_tuple().exponent), rounding)


@function(round)
def _round(t: Tracer, number: Value, ndigits: Value) -> Value:
    _operands(number)
    if abs(constant(ndigits, int)) > _MOST_DIGITS:
        raise TypeError
    return _rounded(t, number, -constant(ndigits, int), NONE)


def total(t: Tracer, lists: Value, start: Value) -> Value:
    """`sum` of a column of lists of Decimals."""
    require(start, Decimal, int)
    digits(t)
    return borrow(t, sum, _EXAMPLE, lists, start)
