"""A total order."""

import math
from collections.abc import Callable
from typing import Any

from thresher import RDD
from thresher._formats.csv.delimiters import choose_delimiter, separators_in
from thresher._formats.csv.fields import field_splitter
from thresher.errors import UsageError
from thresher.jobs._pipeline import Counters, Input, Output, Pipeline, at_least, text_of


def sort(
    input: Input,
    output: Output,
    *,
    field: int | str | None = None,
    numeric: bool = False,
    reverse: bool = False,
    delimiter: str | None = None,
    header: bool = False,
    quotes: bool | None = None,
    escape_formulas: bool = True,
    overwrite: bool = False,
) -> Counters:
    """Sorts lines, whole or by one `field`, counted from 1. The parts, read in name order, hold one sorted sequence.

    Text is ordered by code point, and ties keep their input order. An empty or missing field is the least.
    With a `header`, which a named `field` implies, the input is read as a table, and its rows are sorted.
    """
    if not isinstance(field, str):
        at_least(1, field=field)
    key: Callable[[str], Any] = _number if numeric else str
    with Pipeline("sort", output, overwrite) as pipeline:
        if header or isinstance(field, str):
            table, rows = pipeline.table(input, delimiter, True, [field] if isinstance(field, str) else [], quotes)
            if field is None and not numeric:
                rows = rows.sortBy(tuple, ascending=not reverse)
            else:
                column = table.column(field or 1)
                rows = rows.sortBy(lambda row: key(row[column]), ascending=not reverse)
            return pipeline.save_table(rows, table.header, table.delimiter, quotes, escape_formulas)

        lines = pipeline.stored_lines(input)
        if field is None and not numeric:
            return pipeline.save(lines.map(lambda line: (line, None)).sortByKey(ascending=not reverse).keys())
        pick = _picker(pipeline, lines.map(text_of), field or 1, delimiter)
        key = _number if numeric else _bytes_of
        return pipeline.save(lines.sortBy(lambda line: key(pick(text_of(line))), ascending=not reverse))


def _picker(pipeline: Pipeline, lines: RDD[str], field: int, delimiter: str | None) -> Callable[[str], str]:
    if delimiter is None:
        delimiter = choose_delimiter(pipeline.survey(lines, separators_in), ragged=False, needs_several=field > 1)
    split = field_splitter(delimiter)
    if (first_lines := pipeline.sample(lines)) and all(len(split(line)) < field for line in first_lines):
        raise UsageError(f"none of the first lines has {field} fields; check --field and --delimiter")
    return lambda line: fields[field - 1] if len(fields := split(line)) >= field else ""


def _bytes_of(text: str) -> bytes:
    """Undoes `text_of`. UTF-8 is in the order of its code points."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape")


def _number(text: str) -> float:
    try:
        number = float(text) if text.strip() else -math.inf
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise ValueError(f"{text[:80]!r} is not a number such as 1234.5; if it is a column's name, say --header")
    # Past 2**53 floats skip whole numbers.
    return int(text) if abs(number) >= 2**53 and text.strip().lstrip("+-").isdecimal() else number
