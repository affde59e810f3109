"""JSON as Spark reads it: fields in the order of their names, and a string wherever types disagree."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import reduce
from typing import Any

from pyspark.sql import types as t

from thresher._core import Column
from thresher._records.row import named_row
from thresher._sql.tasks import texts
from thresher._sql.tasks.files import LineFormat, Malformed

_STRING = re.compile(r"""("(?:[^"\\]|\\.)*+")|'((?:[^'\\]|\\.)*+)'""", re.DOTALL)
_SCALARS = {type(None): t.NullType(), bool: t.BooleanType(), float: t.DoubleType(), str: t.StringType()}
_NOT_FINITE = {"NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"}


class _Number(float):
    """It keeps its text, for a column of strings or decimals."""

    __slots__ = ("text",)

    def __new__(cls, text: str) -> "_Number":
        number = super().__new__(cls, text)
        number.text = text
        return number

    text: str


def _double_quoted(found: re.Match[str]) -> str:
    return (
        found[1] or '"' + re.sub(r'\\.|"', lambda mark: {"\\'": "'", '"': '\\"'}.get(mark[0], mark[0]), found[2]) + '"'
    )


def _objects(text: str, decode: Callable[[str], tuple[Any, int]]) -> list[Any] | None:
    """The object that the text starts with, or those of its array. None if it is malformed."""
    text = text.lstrip()
    try:
        try:
            found = decode(text)[0]
        except ValueError:
            found = decode(_STRING.sub(_double_quoted, text))[0]  # Spark takes single quotes too
    except (ValueError, RecursionError):
        return None
    objects = found if isinstance(found, list) else [found]
    return objects if all(isinstance(each, dict) for each in objects) else None


# While types are inferred, a struct is a dict of its fields and an array a list of its one item, as those are cheap.


def _widened(kind: Any, value: Any) -> Any:
    """It may change `kind`."""
    if value is None or (found := _SCALARS.get(type(value))) is kind:
        return kind
    is_void = isinstance(kind, t.NullType)
    if isinstance(value, dict) and (is_void or isinstance(kind, dict)):
        kind = {} if is_void else kind
        for name, item in value.items():
            kind[name] = _widened(kind.get(name, _VOID), item)
        return kind
    if isinstance(value, list) and (is_void or isinstance(kind, list)):
        return [reduce(_widened, value, _VOID if is_void else kind[0])]
    if type(value) is int:
        digits = 0 if -(2**63) <= value < 2**63 else len(str(abs(value)))
        found = _LONG if not digits else t.DecimalType(digits, 0) if digits <= 38 else _SCALARS[float]
    # An empty string says nothing of a field's type.
    return kind if found is kind or value == "" else _merged(kind, found or _SCALARS[str])


_VOID, _LONG = _SCALARS[type(None)], t.LongType()


def _merged(a: Any, b: Any) -> Any:
    if isinstance(a, dict) and isinstance(b, dict):
        return {name: _merged(a.get(name, _VOID), b.get(name, _VOID)) for name in a | b}
    if isinstance(a, list) and isinstance(b, list):
        return [_merged(a[0], b[0])]
    return texts.wider(a, b)


def _settled(kind: Any) -> Any:
    """None for a struct with no fields, which is left out."""
    if isinstance(kind, dict):
        fields = ((name, _settled(kind[name])) for name in sorted(kind))
        return t.StructType([t.StructField(name, found) for name, found in fields if found is not None]) or None
    if isinstance(kind, list):
        return None if (item := _settled(kind[0])) is None else t.ArrayType(item)
    return t.StringType() if isinstance(kind, t.NullType) else kind


class _Object(dict[str, Any]):
    text: str


class _Array(list[Any]):
    text: str


class _TextWanted(Exception):
    """An object or array is in a column of strings, so its record has to be read again, by `_decoder_with_texts`."""


def _decoder_with_texts() -> Callable[[str], tuple[Any, int]]:
    def keeping_text(parse: Callable[..., tuple[Any, int]], cls: type[Any]) -> Callable[..., tuple[Any, int]]:
        def parse_and_keep(place: tuple[str, int], *args: Any) -> tuple[Any, int]:
            found, end = parse(place, *args)
            kept = cls(found)
            kept.text = place[0][place[1] - 1 : end]
            return kept, end

        return parse_and_keep

    decoder: Any = json.JSONDecoder(parse_float=_Number)
    decoder.parse_object = keeping_text(decoder.parse_object, _Object)
    decoder.parse_array = keeping_text(decoder.parse_array, _Array)
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.raw_decode  # type: ignore[no-any-return]


def _raw(value: Any) -> str:
    """A value as it was written."""
    if type(value) in (dict, list):
        raise _TextWanted
    return getattr(value, "text", None) or json.dumps(value)


@dataclass
class Json(LineFormat):
    spelling: texts.Spelling
    malformed: Malformed
    whole_files: bool

    def records(self, lines: Iterator[Column], starts_file: bool) -> Iterator[Column]:
        return iter([Column(["\n".join(line for batch in lines for line in batch)])]) if self.whole_files else lines

    def infer(self, texts_: Iterator[Column]) -> Any:
        decode, kind = json.JSONDecoder().raw_decode, {}  # type: ignore[var-annotated]
        for batch in texts_:
            for text in filter(str.strip, batch):
                if (objects := _objects(text, decode)) is None:
                    self.malformed.rows(t.StructType(), iter([([], text)]))
                    objects = [{self.malformed.column: text}] * (self.malformed.mode == "permissive")
                kind = reduce(_widened, objects, kind)
        return kind

    def merge(self, found: Sequence[Any]) -> Any:
        return _settled(reduce(_merged, found, {})) or t.StructType()

    def parse(self, texts_: Column, schema: Any) -> list[Column]:
        parsed = self.malformed.parsed_fields(schema)
        misfits: list[Any] = []
        fields = [(field.name, self._converter(field.dataType, misfits)) for field in parsed]
        decode, decode_with_texts = json.JSONDecoder(parse_float=_Number).raw_decode, _decoder_with_texts()

        def rows_of(text: str, decode: Callable[[str], tuple[Any, int]]) -> Iterator[tuple[list[Any], str | None]]:
            if (objects := _objects(text, decode)) is None:
                yield [None] * len(fields), text
            for found in objects or ():
                misfits.clear()
                yield [convert(found.get(name)) for name, convert in fields], text if misfits else None

        def rows() -> Iterator[tuple[list[Any], str | None]]:
            for text in filter(str.strip, texts_):
                try:
                    yield from list(rows_of(text, decode))
                except _TextWanted:
                    yield from rows_of(text, decode_with_texts)

        return self.malformed.rows(schema, rows())

    def _converter(self, kind: Any, misfits: list[Any]) -> Callable[[Any], Any]:
        """A value that is not of the type becomes None, and is added to `misfits`."""
        convert = self._strict_converter(kind, misfits)

        def lenient(value: Any) -> Any:
            try:
                return None if value is None else convert(value)
            except (ValueError, OverflowError):
                misfits.append(value)
                return None

        return lenient

    def _strict_converter(self, kind: Any, misfits: list[Any]) -> Callable[[Any], Any]:
        def of(value: Any, *classes: type) -> Any:
            if type(value) not in classes:
                raise ValueError(value)
            return value

        def number(value: Any) -> float:
            return float(
                value.replace("INF", "inf")
                if isinstance(value, str) and value in _NOT_FINITE
                else of(value, int, float, _Number)
            )

        match kind:
            case t.StringType():
                return lambda value: value if type(value) is str else _raw(value)
            case t.BooleanType():
                return lambda value: of(value, bool)
            case t.IntegralType():
                half = 1 << texts.INTEGER_BITS[type(kind)] - 1
                return lambda value: value if -half <= of(value, int) < half else of(value)
            case t.DoubleType():
                return number
            case t.FloatType():
                return lambda value: texts.as_float32(number(value))
            case t.BinaryType():
                return lambda value: base64.b64decode(of(value, str), validate=True)
            case t.ArrayType():
                item = self._converter(kind.elementType, misfits)
                strict = self._strict_converter(kind.elementType, misfits)
                each = (
                    item if isinstance(kind.elementType, t.StructType) else lambda v: None if v is None else strict(v)
                )
                return lambda value: list(map(each, of(value, list, _Array)))
            case t.MapType():
                item = self._converter(kind.valueType, misfits)
                return lambda value: {name: item(found) for name, found in of(value, dict, _Object).items()}
            case t.StructType():
                fields = [(field.name, self._converter(field.dataType, misfits)) for field in kind]
                return lambda value: named_row(
                    kind.names, [convert(of(value, dict, _Object).get(name)) for name, convert in fields]
                )
        parse = texts.parser(kind, self.spelling)
        if isinstance(kind, t.DecimalType):
            return lambda value: (
                texts.as_decimal(Decimal(value), kind)
                if type(value) is int
                else parse(of(getattr(value, "text", value), str))
            )
        if isinstance(kind, t.TimestampType):
            return lambda value: datetime.fromtimestamp(value) if type(value) is int else parse(of(value, str))
        return lambda value: parse(of(value, str))
