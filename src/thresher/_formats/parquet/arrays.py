"""Between columns and Arrow's arrays, by way of their buffers. Only what no column holds natively is boxed."""

from __future__ import annotations

from typing import Any

import pyarrow
from pyarrow import types

from thresher import _core
from thresher._core import Column, RecordType
from thresher._core import arrow as buffers
from thresher._core import kernels as k
from thresher._formats.parquet.types import is_list
from thresher._formats.rows import Batch
from thresher._formats.schema import MAX_PRECISION, Type
from thresher._formats.values import Misfit, fit, holds, plain

# What pyarrow raises for a value that does not convert.
_REFUSALS = (pyarrow.ArrowException, ArithmeticError, ValueError, TypeError)
_UTC = ("UTC", "+00:00", "Etc/UTC", "Z")
# The arrays whose buffers each kind of column has.
_NATURAL = {
    "bool": pyarrow.bool_(),
    "int": pyarrow.int64(),
    "float": pyarrow.float64(),
    "str": pyarrow.large_string(),
    "bytes": pyarrow.large_binary(),
    "date": pyarrow.int64(),
    "datetime": pyarrow.timestamp("us"),
    "aware": pyarrow.timestamp("us", "UTC"),
    "timedelta": pyarrow.duration("us"),
}


def _as(array: Any, arrow: Any) -> Any:
    return array if array.type == arrow else array.cast(arrow)


def to_column(array: Any, kind: Type) -> Column:
    """Raises Misfit for a value that Python cannot hold."""
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.null_count == len(array):
        return _core.repeat(None, len(array))
    if kind.parts:
        values = _nested_column(array, kind)
    else:
        try:
            values = _scalar_column(array, kind)
        except _REFUSALS:
            return _boxed(array)
    if not array.null_count:
        return values
    return k.optionals(values, buffers.bits(array.buffers()[0], array.offset, len(array)))


def _wide(array: Any, bits: int, count: int) -> tuple[Any, int]:
    """An array's values or offsets in 64 bits, and the index of the first. A cast would import `pyarrow.compute`."""
    data = array.buffers()[1]
    return (data, array.offset) if bits == 64 else (buffers.widened(data, array.offset, count), 0)


def _scalar_column(array: Any, kind: Type) -> Column:
    arrow, count = array.type, len(array)

    def numbers(array: Any, name: Any = "int") -> Column:
        return buffers.numbers(name, *_wide(array, array.type.bit_width, count), count)

    if kind.name == "boolean":
        return buffers.bits(array.buffers()[1], array.offset, count)
    if types.is_integer(arrow):
        return numbers(array if kind.name == "int" else _as(array, _NATURAL["int"]))
    if types.is_floating(arrow):
        return numbers(_as(array, _NATURAL["float"]), "float")
    if kind.name in ("string", "binary"):
        offsets, start = _wide(array, 64 if arrow in (_NATURAL["str"], _NATURAL["bytes"]) else 32, count + 1)
        return buffers.texts(
            "str" if kind.name == "string" else "bytes", offsets, array.buffers()[2] or b"", start, count
        )
    if kind.name == "date":
        return _core.records(RecordType("date"), [numbers(_as(array, pyarrow.date32()))])
    if kind.name == "timestamp_ntz":
        return _core.records(RecordType("datetime"), [numbers(_as(array, _NATURAL["datetime"]))])
    if kind.name == "timestamp_ltz" and arrow.tz in _UTC:
        return _core.records(RecordType("aware"), [numbers(_as(array, _NATURAL["aware"])), _core.repeat(0, count)])
    if types.is_duration(arrow):
        return _core.records(RecordType("timedelta"), [numbers(_as(array, _NATURAL["timedelta"]))])
    if types.is_decimal128(arrow):
        return buffers.decimals(array.buffers()[1], array.offset, count, -arrow.scale)
    raise TypeError


def _boxed(array: Any) -> Column:
    try:
        return Column(array.to_pylist())
    except _REFUSALS:
        for scalar in array:
            try:
                scalar.as_py()
            except _REFUSALS as error:
                stored = scalar.as_buffer().to_pybytes() if hasattr(scalar, "as_buffer") else scalar.value
                raise Misfit(stored, f"Python has no such value of type {array.type} ({error})") from None
        raise


def _nested_column(array: Any, kind: Type) -> Column:
    if kind.name == "struct":
        if len(kind.parts) < array.type.num_fields:
            raise Misfit(str(array.type), "its fields need a name each")
        fields = list(map(to_column, array.flatten(), kind.parts))
        return _core.tuples(fields) if kind.container else _core.records(RecordType("dict", kind.names), fields)
    if types.is_fixed_size_list(array.type):
        size = array.type.list_size
        offsets, start = buffers.buffers(_core.arange(array.offset * size, len(array) + 1, size))[0], 0
    else:
        offsets, start = _wide(array, 64 if types.is_large_list(array.type) else 32, len(array) + 1)
    if kind.name == "array":
        lists = buffers.lists(offsets, to_column(array.values, kind.parts[0]), start, len(array))
        if kind.container == "set":
            return Column(map(set, lists))
        return k.narrowest(lists.with_flavor("tuple")) if kind.container else lists
    pairs = _core.tuples(list(map(to_column, array.values.flatten(), kind.parts)))
    lists = buffers.lists(offsets, pairs, start, len(array))
    keys = kind.parts[0]
    return lists if keys.parts and keys.container != "tuple" else Column(map(_as_dict, lists))


def _as_dict(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise Misfit(pairs, "a dict cannot have a key twice")
    return found


def to_array(batch: Batch, name: str, kind: Type, arrow: Any) -> Any:
    """A field as an array of pyarrow's type `arrow`. A value that would not come back equal is an error."""
    try:
        return _native_array(k.narrowest(batch.field(name)), kind, arrow)
    except _REFUSALS:
        pass
    try:
        array = pyarrow.array(batch.each(name, lambda value: _for_arrow(fit(value, kind), kind)), arrow)
    except _REFUSALS:

        def convert(value: Any) -> None:
            try:
                pyarrow.array([_for_arrow(fit(value, kind), kind)], arrow)
            except _REFUSALS as error:
                raise Misfit(value, f"its type is {arrow!s:.200} ({error})") from None

        batch.each(name, convert)
        raise
    return array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array


def _for_arrow(value: Any, kind: Type) -> Any:
    """pyarrow counts the zeros at the end of a decimal against its precision."""
    if value is None or not kind.has("decimal"):
        return value
    if kind.name == "decimal":
        from decimal import Context, Decimal

        return value.quantize(Decimal(f"1e{-kind.scale}"), context=Context(kind.precision))
    if kind.name == "array":
        return [_for_arrow(item, kind.parts[0]) for item in value]
    if kind.name == "map":
        return {_for_arrow(key, kind.parts[0]): _for_arrow(item, kind.parts[1]) for key, item in value.items()}
    return {name: _for_arrow(value[name], part) for name, part in kind.fields.items()}


def _lacks_fields(column: Column, kind: Type) -> bool:
    values = column.children[0] if column.kind == "optional" else column
    return values.kind != "tuple" and set(values.names or ()) != set(kind.names)


def _regrouped(dicts: Column, kind: Type) -> Column:
    """Dicts with keys of their own in one shape: lists of pairs for a map, and tuples for a struct."""
    names = set(kind.names)

    def regroup(value: Any) -> Any:
        if (fields := plain(value)) is None:
            return None
        if not isinstance(fields, dict) or (names and not fields.keys() <= names):
            raise TypeError
        return tuple(map(fields.get, kind.names)) if names else list(fields.items())

    return Column(map(regroup, dicts))


def _native_array(column: Column, kind: Type, arrow: Any) -> Any:
    """Raises one of `_REFUSALS` if the values have to be looked at one by one."""
    count, validity = len(column), None
    if kind.name == "map" or (kind.name == "struct" and _lacks_fields(column, kind)):
        column = _regrouped(column, kind)
    if count and kind.required and column.kind in ("none", "optional"):
        raise TypeError
    if not count or column.kind == "none":
        if count and kind.name == "struct":
            raise TypeError  # pyarrow would make its fields null too, even those that may not be
        return pyarrow.nulls(count, arrow)
    if column.kind == "optional":
        validity, column = pyarrow.py_buffer(buffers.buffers(column)[0]), column.children[0]

    def array(natural: Any, data: list[bytes], children: list[Any] | None = None) -> Any:
        return pyarrow.Array.from_buffers(natural, count, [validity, *map(pyarrow.py_buffer, data)], children=children)

    if kind.name == "array" and column.kind in ("list", "tuple") and is_list(arrow):
        column = k.lists_of(*column.children) if column.kind == "tuple" else column
        items = _native_array(buffers.items(column), kind.parts[0], arrow.value_type)
        return _as(array(pyarrow.large_list(arrow.value_field), buffers.buffers(column), [items]), arrow)
    if kind.name == "map" and column.kind == "list":
        pairs = pyarrow.struct([arrow.key_field, arrow.item_field])
        items = _native_array(buffers.items(column), Type("struct", kind.parts, tuple(at.name for at in pairs)), pairs)
        offsets = pyarrow.Array.from_buffers(
            pyarrow.int64(), count + 1, [None, pyarrow.py_buffer(*buffers.buffers(column))]
        )
        return array(arrow, offsets.cast(pyarrow.int32()).buffers()[1:], [items])
    if kind.name == "struct":
        fields = dict(zip(column.names or kind.names, column.children, strict=True))
        if len(fields) == len(column.children):
            return array(arrow, [], [_native_array(fields[at.name], kind.fields[at.name], at.type) for at in arrow])
    if kind.name == column.kind == "decimal" and kind.precision <= MAX_PRECISION:
        if holds(kind, column) and (data := buffers.decimal_buffer(column, -kind.scale)):
            return _as(array(pyarrow.decimal128(kind.precision, kind.scale), [data]), arrow)
    elif column.kind in _NATURAL and holds(kind._replace(scale=6), column):  # the cast checks the digits of a second
        found = array(_NATURAL[column.kind], buffers.buffers(column.children[0] if column.record else column))
        return _as(found.cast(pyarrow.int32()).view(pyarrow.date32()) if column.kind == "date" else found, arrow)
    raise TypeError
