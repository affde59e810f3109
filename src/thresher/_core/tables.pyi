"""Between columns and the text of CSV and JSON. See `native/tables`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from thresher._core import Column

def cut_rows(
    lines: Column,
    delimiter: str,
    width: int = 0,
    *,
    spaced: bool = False,
    quotes: bool = True,
    doubts: bool = False,
    nulls: bool = False,
) -> tuple[Column, Column, list[tuple[int, Literal["open", "stray", "width"]]]]:
    """A list of cells for each row, the indexes of the good rows, and those of the bad ones. Blank rows are neither.

    A bad row has a quote that is left open, or another `width` than the one given, if any. With `doubts`, so is a row
    whose lines would be rows themselves if its quotes were stray ones. Empty cells past `width` are dropped.

    With `spaced`, spaces at the start of a cell are dropped. With `nulls`, an empty cell with no quotes is None.
    """

def join_rows(fields: Sequence[Column], delimiter: str, special: str, *, quote_empty: bool, quote_blank: bool) -> bytes:
    """LF-ended rows, from columns of str or None. A cell is quoted if it holds one of the `special` characters.

    `quote_empty` tells an empty str from None, and `quote_blank` a row with nothing in it from an empty line.
    """

def escape_formulas(cells: Column, reversibly: bool, /) -> Column | None:
    """None if there are no formulas. Text that looks escaped already is escaped again only `reversibly`."""

def unescape_formulas(cells: Column, /) -> Column | None:
    """None if no cell looks escaped."""

def scalar_texts(column: Column, /) -> Column:
    """`str` of dates, datetimes or decimals."""

def json_texts(column: Column, convert: Callable[[Any], Any], /) -> Column:
    """The JSON of each row. Records become objects, and dates and decimals strings.

    `convert` replaces or refuses every other value that JSON lacks: NaN, a dict with a key that is no str, and so on.
    """

def json_text(value: Any, convert: Callable[[Any], Any], /) -> str: ...
