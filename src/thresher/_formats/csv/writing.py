"""Writing CSV and TSV so that readers, and spreadsheets, take each cell for the text that it is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._core import kernels as k
from thresher._core.tables import escape_formulas, join_rows, scalar_texts, unescape_formulas
from thresher._formats.csv import formulas
from thresher._formats.csv.delimiters import USUAL_DELIMITERS
from thresher._formats.json_lines.writing import to_json, to_json_column
from thresher._formats.rows import Batch, by_position, table_batches
from thresher._formats.schema import Type
from thresher._formats.values import Misfit, plain
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, columns
from thresher._records.chunks import BATCH_BYTES, batches
from thresher._storage.commit import PartFile


class Style(NamedTuple):
    delimiter: str = ","
    escapes: bool = True  # formulas
    quotes: bool = True  # if not, only a cell with the delimiter or a line break is quoted
    # Whether the parts stay files. If they are joined into one stream, it has one header, and no escape is undone.
    is_kept: bool = True


def write_dicts(
    types: Mapping[Any, Type | None],
    in_folders: Sequence[Any],
    header: bool,
    style: Style,
    chunks: Chunks,
    stream: PartFile,
    runtime: Runtime,
) -> None:
    """`types` has every column, with its type if that is to be checked. Those `in_folders` are left out."""
    names = [name for name in types if name not in in_folders]

    def cells() -> Iterator[list[Column]]:
        for batch in table_batches(chunks):
            batch.check_keys(types)
            fields = {name: batch.typed(name, kind) for name, kind in types.items()}
            yield [_cells(batch, name, fields[name]) for name in names]

    _write(list(map(str, names)) if header else None, cells(), style, stream, runtime, True, not header)


def write_lists(header: Sequence[str] | None, style: Style, chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    """Rows that are lists or tuples of str, all of one length."""

    def cells() -> Iterator[list[Column]]:
        for column in columns(chunks):
            for rows in batches(column, 4 * BATCH_BYTES):
                yield by_position(rows, len(rows[0])) or list(map(Column, zip(*rows, strict=True)))

    _write(
        header if style.is_kept or not runtime.partition else None, cells(), style, stream, runtime, False, not header
    )


def _write(
    header: Sequence[str] | None,
    rows: Iterable[list[Column]],
    style: Style,
    stream: PartFile,
    runtime: Runtime,
    quote_empty: bool,
    is_headless: bool,
) -> None:
    needs_mark = False

    def write(fields: list[Column], shows_delimiter: bool) -> None:
        """A reader finds the delimiter from the rows that show it, so there no other may stand outside quotes."""
        nonlocal needs_mark
        for at, field in enumerate(fields):
            if changed := escape_formulas(field, style.is_kept) if style.escapes else unescape_formulas(field):
                fields[at], needs_mark = changed if style.escapes else field, True
        special = style.delimiter + "\r\n"
        if style.quotes:
            rivals = "\t,;" if shows_delimiter and style.delimiter != "\t" else ""
            special += '"' + (USUAL_DELIMITERS if len(fields) == 1 else rivals)
        stream.write(join_rows(fields, style.delimiter, special, quote_empty=quote_empty, quote_blank=style.quotes))

    if header:
        write([Column([name]) for name in header], True)
    for fields in rows:
        write(fields, is_headless)
        runtime.report.counters["output_records"] += len(fields[0])
    if needs_mark and style.is_kept:
        formulas.mark(stream.name, style.escapes, runtime)
    if needs_mark and style.escapes and not any(note.get("topic") == "formulas" for note in runtime.report.notes):
        text = "text that a spreadsheet would run as a formula was saved with ' in front (see docs/tables.md)"
        runtime.report.note("warning", topic="formulas", text=text)


def _cells(batch: Batch, name: Any, field: Column) -> Column:
    """A column of str or None."""
    values = field.children[0] if field.kind == "optional" else field
    try:
        if values.kind in ("none", "str"):
            return field
        if values.kind in ("bool", "int", "float"):
            texts = k.repr(values)
        elif values.kind in ("date", "datetime", "aware", "decimal"):
            texts = scalar_texts(values)
        elif values.kind in ("list", "tuple") or values.names is not None:
            texts = to_json_column(values)
        else:
            return Column(map(_cell, field))
        return texts if values is field else k.optionals(texts, k.presence(field))
    except Misfit:
        return Column(batch.each(name, _cell))


def _cell(value: Any) -> str | None:
    if value is None or (isinstance(value, str) and value.isascii()):
        return value and str.__str__(value)
    if isinstance(simple := plain(value), Iterable) and not isinstance(simple, str):
        return to_json(simple)
    try:
        return None if simple is None else (value if isinstance(value, str) else str(value)).encode().decode()
    except UnicodeEncodeError as error:
        raise Misfit(value, error.reason) from None
