"""`csv.reader` of one line."""

from __future__ import annotations

import csv
import io
import operator
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from thresher._core import kernels as k
from thresher._lift import shapes
from thresher._lift.operations.table import function
from thresher._lift.values import Const, Items, Value, View, constant, elements, require, type_of

if TYPE_CHECKING:
    from thresher._lift.tracer import Tracer

_DEFAULTS = {"delimiter": ",", "quotechar": '"', "skipinitialspace": False}


class _Rows(View):
    """A reader that has one row to give."""


class _TextFile(Value):
    def __init__(self, text: Value) -> None:
        self.text, self.is_read = text, False


def kernel_options(t: Tracer, options: Mapping[str, Value]) -> tuple[int, int, bool, int]:
    """What `k.csv_fields` takes, for a reader's keyword arguments."""
    given: dict[str, Any] = _DEFAULTS | {name: constant(value, str, bool, int) for name, value in options.items()}
    if given.pop("quoting", csv.QUOTE_MINIMAL) not in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL) or len(given) > len(_DEFAULTS):
        raise TypeError
    delimiter, quote, skips = (given[name] for name in _DEFAULTS)
    marks = ord(delimiter), ord(quote)
    if delimiter == quote or max(marks) > 127 or {delimiter, quote} & {"\0", "\r", "\n", " " if skips else ""}:
        raise TypeError
    return *marks, bool(skips), max(t.captures.setting("the limit on a CSV field", csv.field_size_limit), 0)


@function(io.StringIO)
def _text_file(t: Tracer, text: Value, /) -> Value:
    require(text, str)
    return _TextFile(text)


@function(csv.reader)
def _reader(t: Tracer, lines: Value, /, **options: Value) -> Value:
    if isinstance(lines, _TextFile) and not lines.is_read and not t.scope.loops_within(_scope_of(lines.text)):
        line, lines.is_read = lines.text, True
        t.miss(t.negate(t.truth(line)))
    elif (fixed := elements(walked := shapes.sequence(t, lines))) is None:
        t.miss(t.apply(operator.ne, t.apply(len, walked), Const(1)))
        line = t.apply(operator.getitem, walked, Const(0))
    else:
        (line,) = fixed
    if type_of(line) is not str:
        raise TypeError
    return _Rows(Iterator, Items(list, [t.emit(k.csv_fields, line, *kernel_options(t, options))]), t.scope)


def _scope_of(value: Value) -> Any:
    return getattr(value, "scope", None)


@function(next)
def _next(t: Tracer, reader: Value, default: Value | None = None, /) -> Value:
    if not isinstance(reader, _Rows):
        raise TypeError
    return t.apply(operator.getitem, shapes.contents(t, reader), Const(0))
