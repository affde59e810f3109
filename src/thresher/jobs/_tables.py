"""Projection and joins, on CSV and TSV tables. A column is given by its header name, or its number counted from 1."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Literal

from thresher.errors import UsageError
from thresher.jobs._pipeline import Counters, Input, Output, Pipeline, one_of


def project(
    input: Input,
    output: Output,
    *,
    columns: Sequence[int | str],
    distinct: bool = False,
    header: bool = False,
    delimiter: str | None = None,
    quotes: bool | None = None,
    escape_formulas: bool = True,
    overwrite: bool = False,
) -> Counters:
    """Writes the table with just these `columns`, in this order. With `distinct`, a row that repeats is written once.

    Naming a column implies a `header`. Rows keep their order, unless `distinct` is set.
    With `quotes=False` a quote is a character like any other. `escape_formulas` is as for `saveAsCsvFile`.
    """
    if isinstance(columns, str) or not columns:
        raise UsageError("columns must be a list of one or more names or numbers")
    names = [column for column in columns if isinstance(column, str)]
    with Pipeline("project", output, overwrite) as pipeline:
        table, rows = pipeline.table(input, delimiter, header or bool(names), names, quotes)
        positions = [table.column(column) for column in columns]

        # Given one position, an itemgetter gives no tuple.
        pick = itemgetter(*positions) if len(positions) > 1 else _alone(positions[0])
        picked = rows.map(pick)
        if distinct:
            picked = picked.distinct()
        return pipeline.save_table(
            picked, table.header and pick(table.header), table.delimiter, quotes, escape_formulas
        )


def join(
    left: Input,
    right: Input,
    output: Output,
    *,
    on: int | str = 1,
    right_on: int | str | None = None,
    how: Literal["inner", "left", "right", "full"] = "inner",
    header: bool = False,
    delimiter: str | None = None,
    quotes: bool | None = None,
    escape_formulas: bool = True,
    overwrite: bool = False,
) -> Counters:
    """Writes a row for every left and right row with the same key: the key, the left row's rest, then the right's.

    An outer join (`left`, `right` or `full`) also keeps rows that have no partner, and pads them with empty fields.
    Keys are compared as text. Naming a column implies that both tables have a `header`.
    """
    one_of("inner", "left", "right", "full", how=how)
    right_on = on if right_on is None else right_on
    header = header or isinstance(on, str) or isinstance(right_on, str)
    with Pipeline("join", output, overwrite) as pipeline:
        left_table, left_rows = pipeline.table(left, delimiter, header, [on] if isinstance(on, str) else [], quotes)
        right_table, right_rows = pipeline.table(
            right, delimiter, header, [right_on] if isinstance(right_on, str) else [], quotes
        )
        left_key, right_key = left_table.column(on), right_table.column(right_on)
        no_left, no_right = [""] * (left_table.width - 1), [""] * (right_table.width - 1)

        lefts = left_rows.map(lambda row: _key_and_rest(row, left_key))
        rights = right_rows.map(lambda row: _key_and_rest(row, right_key))
        joins = {
            "inner": lefts.join,
            "left": lefts.leftOuterJoin,
            "right": lefts.rightOuterJoin,
            "full": lefts.fullOuterJoin,
        }
        joined = joins[how](rights, max(lefts.getNumPartitions(), rights.getNumPartitions(), 1))
        rows = joined.map(lambda match: [match[0], *(match[1][0] or no_left), *(match[1][1] or no_right)])

        # An empty file has no header.
        sides = (left_table.header, left_key), (right_table.header, right_key)
        headers = [_key_and_rest(names, key) for names, key in sides if names]
        titles = [headers[0][0], *(name for _, rest in headers for name in rest)] if headers else None
        counters = pipeline.save_table(rows, titles, left_table.delimiter, quotes, escape_formulas)
        if counters.get("input_records") and not counters.get("output_records"):
            pipeline.warn("no keys matched; they are compared as text, so 1 is neither 01 nor 1.0")
        return counters


def _alone(position: int) -> Callable[[Sequence[str]], tuple[str]]:
    return lambda row: (row[position],)


def _key_and_rest(row: list[str], key: int) -> tuple[str, list[str]]:
    return row[key], row[:key] + row[key + 1 :]
