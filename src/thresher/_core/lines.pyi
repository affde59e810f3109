"""Between byte streams and columns of lines. See `native/lines/splitter.hpp`."""

from collections.abc import Iterator
from typing import Any, final

from typing_extensions import Buffer

from thresher._core import Column

@final
class Splitter:
    """Read into `space()`, `advance` by the count, and `take` the lines when it is `ready`, until it is `done`."""

    def __init__(
        self,
        delimiter: bytes | None = None,
        *,
        separator: bytes | None = None,
        text: bool = False,
        strip_bom: bool = False,
        break_long: bool = False,
        limit: int = ...,
        block: int = ...,
        origin: int = 0,
        first: int = 0,
        last: int | None = None,
    ) -> None:
        """No delimiter means LF, CR or CRLF. With `text`, a batch that is valid UTF-8 comes as str, not bytes.

        With the `separator` of a CSV file, a line end within a quoted field does not count.
        With `break_long`, a line that outgrows a buffer comes in pieces, cut at a space, TAB or form feed.

        The stream's first byte has the offset `origin`. Only lines that start from `first` to `last` come out.
        """
    def space(self) -> memoryview: ...
    def advance(self, count: int) -> None:
        """Zero ends the stream."""
    def take(self) -> Column:
        """The lines completed since the last call, without their ends."""
    def offsets(self, lines: Column) -> Column:
        """Where each of the lines just taken starts."""
    def probe(self) -> Splitter:
        """After `take`: a copy that finds where the unfinished line ends, without keeping it.

        Feed it the bytes that follow. Its first line is the last part of that one.
        """
    def expect(self, length: int) -> None:
        """Makes the next buffer large enough for a line that is known to be so long."""
    @property
    def held(self) -> int:
        """How many bytes it holds from `position` on."""
    @property
    def ready(self) -> bool:
        """The buffer is full or the stream has ended. Taking only then makes batches independent of read sizes."""
    @property
    def done(self) -> bool: ...
    @property
    def breaks(self) -> int:
        """How many more pieces than lines have been taken."""
    @property
    def too_long(self) -> bool:
        """It is done because the line at `position` has more than `limit` bytes."""
    @property
    def position(self) -> int:
        """The offset of the first line not yet taken."""

def repair(lines: Column, latin1: bool = False) -> Column:
    """Bytes as str. A row that is not UTF-8 is read as Latin-1, or gets U+FFFD wherever Java would put one."""

def as_bytes(lines: Column) -> Column:
    """A str column's UTF-8, at no cost per row."""

def join(lines: Column, /) -> bytes:
    """Each row of a str or bytes column, followed by LF."""

def pull_lines(records: Iterator[Any], nbytes: int) -> tuple[bytes, int]:
    """The next records as LF-ended UTF-8, until they pass `nbytes`, and their count.

    Bytes are taken as they are; anything else goes through `str` before the next record is pulled.
    """

def fixed_records(data: Buffer, length: int) -> Column: ...
