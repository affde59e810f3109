"""Writing dicts as CSV and TSV."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from thresher._formats.csv.cells import escape_formula, format_rows, quote_lone
from thresher._formats.json_lines import to_json
from thresher._formats.rows import as_dicts
from thresher._formats.text import write_lines
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, records
from thresher._storage.commit import PartFile
from thresher.errors import UsageError

if TYPE_CHECKING:
    pass


def find_keys(chunks: Chunks, runtime: Runtime) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(as_dicts(records(chunks)))))


def write_csv(
    keys: list[Any],
    delimiter: str,
    header: bool,
    escape_formulas: bool,
    chunks: Chunks,
    stream: PartFile,
    runtime: Runtime,
) -> None:
    known, escaped = set(keys), False

    def cell(value: Any) -> Any:
        nonlocal escaped
        if not isinstance(value, str):
            return to_json(value) if isinstance(value, Iterable) else value
        if not escape_formulas or (text := escape_formula(value)) is value:
            return value
        escaped = True
        return text

    def cells(row: dict[str, Any]) -> list[Any]:
        if not known.issuperset(row):
            raise UsageError(
                f"a record has the key {min(row.keys() - known, key=str)!r}, which is not among the columns"
            )
        return [cell(row.get(key)) for key in keys]

    def lines(rows: Iterable[list[Any]]) -> Iterator[str]:
        formatted = format_rows(rows, delimiter)
        return map(quote_lone, formatted) if len(keys) == 1 else formatted

    if header and keys:
        stream.write(f"{next(lines([list(map(cell, keys))]))}\n".encode())
    write_lines(iter([lines(map(cells, as_dicts(records(chunks))))]), stream, runtime)
    if escaped:
        text = "text that a spreadsheet would run as a formula was saved with ' in front (see docs/storage.md)"
        runtime.report.note("warning", topic="formulas", text=text)
