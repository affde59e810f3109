"""Between columns and the text of CSV and JSON. See `native/tables`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, final

from typing_extensions import Buffer

from thresher._core import Column

@final
class RowFinder:
    """Feed it a CSV file from its start until it is `done`, or the file ends."""

    def __init__(self, delimiter: str, spaced: bool, quotes: bool, targets: Sequence[int], /) -> None:
        """The `targets` are ascending offsets."""
    def feed(self, data: Buffer, /) -> None: ...
    @property
    def done(self) -> bool: ...
    @property
    def starts(self) -> list[int]:
        """The offset of a row that starts soon after each target, without repeats. The last may be the file's end."""

def cut_rows(
    lines: Column,
    delimiter: str,
    width: int = 0,
    *,
    spaced: bool = False,
    quotes: bool = True,
    doubts: bool = False,
) -> tuple[Column, Column, list[tuple[int, Literal["open", "backslash", "stray", "width"]]]]:
    """A list of cells for each row, the indexes of the good rows, and those of the bad ones. Blank rows are neither.

    A bad row has a quote that is left open or escaped by a backslash, or another `width` than the one given, if any.
    With `doubts`, so is one whose lines would be rows if its quotes were stray. Empty cells past `width` are dropped.

    With `spaced`, spaces at the start of a cell are dropped.
    """

def with_nulls(cells: Column, /) -> Column:
    """Some of the cells of `cut_rows`, not copied since, with None for each that was empty and had no quotes."""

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
