"""`RDD`: looking at records as a table."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from thresher._rdd.api.actions import Actions
from thresher.errors import UsageError

if TYPE_CHECKING:
    from pandas import DataFrame

T_co = TypeVar("T_co", covariant=True)

_CELL_LENGTH = 40


class Display(Actions[T_co]):
    def show(self, n: int = 20, truncate: bool | int = True) -> None:
        """Prints the first records as a table, which is HTML in Jupyter. Not in PySpark.

        `truncate` is the longest that a cell may be: 40 characters if True, and any length if False.

        >>> sc.parallelize([{"word": "to", "count": 2}, {"word": "or", "count": 1}]).show(1)
        +------+-------+
        | word | count |
        +------+-------+
        | to   | 2     |
        +------+-------+
        only the first 1 of the records
        """
        if n < 0:
            raise UsageError(f"show cannot print {n} records")
        records = self.take(n + 1)
        longest = _CELL_LENGTH if truncate is True else int(truncate)
        columns = [
            [_cell(each, longest) for each in (name, *values[:n])] for name, values in _columns(records[: n or 1])
        ]
        rows = list(zip(*columns, strict=True))
        note = f"only the first {n} of the records" if len(records) > n else "" if records else "no records"
        text = "\n".join([*_as_text(rows), *filter(None, [note])])
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell and hasattr(shell, "kernel"):
            shell.display_pub.publish({"text/plain": text, "text/html": _as_html(rows, note)})
        else:
            print(text)

    def toPandas(self) -> DataFrame:
        """All the records as a pandas frame, with the columns that `show` gives them. Not in PySpark."""
        try:
            import pandas
        except ImportError:
            raise UsageError("toPandas needs pandas, which is not installed") from None
        columns = _columns(self.collect())
        series = [pandas.Series(values, dtype=object if _would_round(values) else None) for _, values in columns]
        return pandas.DataFrame(dict(enumerate(series))).set_axis([name for name, _ in columns], axis="columns")


def _columns(records: Sequence[Any]) -> list[tuple[Any, list[Any]]]:
    """As in Spark, the fields of a tuple or list are `_1`, `_2` and so on, and anything else is a `value`."""
    # By name, and by how many earlier fields of the record have that name.
    columns: dict[tuple[Any, int], list[Any]] = {}
    for number, record in enumerate(records):
        for name, value in _fields(record):
            repeat = 0
            while len(column := columns.setdefault((name, repeat), [])) > number:
                repeat += 1
            if len(column) < number:
                column += [None] * (number - len(column))
            column.append(value)
    return [(name, values + [None] * (len(records) - len(values))) for (name, _), values in columns.items()]


def _fields(record: Any) -> Any:
    if isinstance(record, dict):
        return record.items()
    if isinstance(record, tuple | list):
        names = getattr(record, "__fields__", None) or getattr(record, "_fields", ())
        return zip(
            names if len(names) == len(record) else (f"_{n + 1}" for n in range(len(record))), record, strict=True
        )
    if hasattr(type(record), "__dataclass_fields__"):
        import dataclasses

        return ((field.name, getattr(record, field.name)) for field in dataclasses.fields(record))
    return [("value", record)]


def _would_round(values: list[Any]) -> bool:
    """pandas makes floats of ints that come with None or with floats."""
    kinds = set(map(type, values))
    return int in kinds and len(kinds) > 1 and any(type(each) is int and abs(each) > 2**53 for each in values)


def _cell(value: object, longest: int) -> str:
    text = str(value)[: longest + 1 if longest > 0 else None]
    text = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    return f"{text[: max(longest - 3, 0)]}..." if 0 < longest < len(text) else text


def _as_text(rows: list[tuple[str, ...]]) -> list[str]:
    from rich.cells import cell_len

    if not rows:
        return []
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rule = "".join(f"+{'-' * (width + 2)}" for width in widths) + "+"
    head, *body = (
        "".join(f"| {cell}{' ' * (width - cell_len(cell))} " for cell, width in zip(row, widths, strict=True)) + "|"
        for row in rows
    )
    return [rule, head, rule, *body, rule]


def _as_html(rows: list[tuple[str, ...]], note: str) -> str:
    from html import escape

    def line(row: tuple[str, ...], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"

    head, body = "".join(line(row, "th") for row in rows[:1]), "".join(line(row, "td") for row in rows[1:])
    # The classes keep MathJax from reading dollar signs as formulas.
    table = f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'
    return table + (f"<p>{note}</p>" if note else "")
