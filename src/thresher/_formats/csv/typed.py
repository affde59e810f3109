"""Cells as the values of a schema's types."""

from collections.abc import Callable
from typing import Any

from thresher import _core
from thresher._core import Column, RecordType
from thresher._core import kernels as k
from thresher._formats.parsing import parse
from thresher._formats.schema import INTEGER_BITS, Type
from thresher._formats.values import Misfit, fit, holds

# Values, and the rows that hold only a placeholder.
_Partial = tuple[Column, Column | None]


def _booleans(texts: Column) -> _Partial:
    texts = k.lower(texts)
    trues = k.equal(texts, Column(["true"]))
    return trues, k.rows_where(k.negate(k.either(trues, k.equal(texts, Column(["false"])))))


def _dates(texts: Column) -> _Partial:
    times, missed = k.parse_iso_times(texts, False, False)
    days = k.floor_divide_ints(times.children[0], Column([86_400 * 10**6]))[0]
    return _core.records(RecordType("date"), [days]), missed


def _naive_times(texts: Column) -> _Partial:
    times, missed = k.parse_iso_times(texts, True, False)
    return _core.records(RecordType("datetime"), times.children[:1]), missed


def _aware_times(texts: Column) -> _Partial:
    times, missed = k.parse_iso_times(texts, True, True)
    clock, offsets = times.children
    in_utc = k.subtract_ints(clock, k.multiply_ints(offsets, Column([10**6]))[0])[0]
    try:
        return _core.records(RecordType("aware"), [in_utc, offsets]), missed
    except ValueError:  # in UTC it is before the year 1 or after 9999
        return texts, None


def _times(texts: Column) -> _Partial:
    naive = _naive_times(texts)
    return min(naive, _aware_times(texts), key=lambda found: len(found[1] or ())) if naive[1] else naive


_KERNELS: dict[str, Callable[[Column], _Partial]] = {
    **dict.fromkeys(INTEGER_BITS, k.parse_ints),
    **dict.fromkeys(("float", "double"), k.parse_floats),
    "string": lambda texts: (texts, None),
    "boolean": _booleans,
    "decimal": k.parse_decimals,
    "date": _dates,
    "timestamp": _times,
    "timestamp_ntz": _naive_times,
    "timestamp_ltz": _aware_times,
}


def parse_cells(cells: Column, kind: Type) -> tuple[Column, dict[int, Misfit]]:
    """The values of a column of str or None, and what is wrong in the rows that have none.

    A kernel reads the usual spellings, and Python only the cells that it misses.
    """
    texts = cells.children[0] if cells.kind == "optional" else cells
    values, missed = cells, _core.arange(0, len(cells))
    if texts.kind == "str" and (kernel := _KERNELS.get(kind.name)):
        parsed, misses = kernel(texts)
        if texts is not cells:
            parsed = k.optionals(parsed, present := k.presence(cells))
            misses = misses and misses.gather(k.rows_where(present.gather(misses)))
        if holds(kind, parsed):
            if not misses:
                return parsed, {}
            values, missed = parsed, misses

    others: list[Any] = []
    misfits = {}
    for row, text in zip(missed, cells.gather(missed), strict=True):
        try:
            others.append(fit(None, kind) if text is None else parse(text, kind))
        except Misfit as misfit:
            misfits[row] = misfit
            others.append(None)
    if values is cells:
        return Column(others), misfits
    rows = _core.arange(0, len(cells))
    places = k.Members(missed).find(rows)
    order = k.choose(k.less(places, Column([0])), rows, k.add_ints(places, Column([len(cells)]))[0])
    return _core.concat([values, Column(others)]).gather(order), misfits
