"""Reading splits and streams as columns of lines."""

import io
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from itertools import compress

from thresher._core import Column
from thresher._core.lines import Splitter, as_bytes
from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage.batching import line_batches
from thresher._storage.decoding import LineDecoder, SetAside, Transcoding
from thresher._storage.dialects import SPARK, Dialect
from thresher._storage.listing import InputFile
from thresher._storage.splits import FileSplit, can_split
from thresher._storage.streams import StoredBytes, open_split

# Below this, it cannot matter that one task reads a whole file.
_LARGE_UNSPLITTABLE_BYTES = 1 << 20


def cut_lines(
    readinto: Callable[[memoryview], int | None], settings: Settings, name: str, delimiter: bytes | None = None
) -> Iterator[Column]:
    """The lines of a blocking stream such as a pipe, as bytes columns. `name` is for the error on a long line."""
    return line_batches(Splitter(delimiter, limit=settings.max_line_bytes), readinto, settings, name)


def read_lines(
    split: FileSplit,
    settings: Settings,
    dialect: Dialect,
    report: Report,
    *,
    binary: bool,
    offsets: bool,
    to_end: bool = False,
    set_aside: SetAside | None = None,
) -> Generator[tuple[Column, Column | None], None, None]:
    """Batches of a split's lines, as str or as UTF-8 bytes, each with where its lines start if that is asked for.

    `to_end` reads on to the end of the file. In a file that cannot be split, offsets count unpacked UTF-8.
    `set_aside` takes the lines that the dialect would refuse for their invalid bytes.
    """
    name, encoding = str(split), settings.encoding
    stop = split.start + split.length
    stream: io.RawIOBase
    if can_split(split.path, settings, dialect):
        first = split.start + bool(split.start and not split.aligned)
        last = None if to_end else stop - split.aligned
        origin = _scan_start(split, settings, dialect.delimiter)
        stream = StoredBytes(split, settings, origin, stop, report)
        report.counters["input_bytes"] -= split.start - origin
    elif split.start:
        return  # whatever cut the file, its first split reads it all
    else:
        origin, first, last = 0, 0, None
        stream = open_split(split, settings, dialect, report)
        if split.length >= _LARGE_UNSPLITTABLE_BYTES:
            report.note("unsplittable", path=name, size=split.length)
        if encoding != "utf-8":
            stream, encoding = Transcoding(stream, split, settings, dialect, report), "utf-8"

    as_text = not binary or dialect.repairs_bytes
    splitter = Splitter(
        dialect.delimiter,
        separator=dialect.separator,
        text=as_text and encoding == "utf-8",
        strip_bom=dialect.strips_bom and encoding.startswith("utf-8"),
        break_long=dialect.breaks_long_lines,
        limit=settings.max_line_bytes,
        origin=origin,
        first=first,
        last=last,
    )
    decoder = LineDecoder(split, settings, dialect, report, set_aside)
    with stream:
        for lines in line_batches(splitter, stream.readinto, settings, name):
            report.latest_lines = lines, splitter.offsets
            starts = splitter.offsets(lines) if offsets else None
            if dialect.drops_from:
                lines, starts = _shorter_than(dialect.drops_from, lines, starts or splitter.offsets(lines))
            if lines and lines.kind == "bytes" and (as_text or encoding != "utf-8"):
                lines, kept = decoder.decode(lines, starts or splitter.offsets(lines))
                starts = starts and kept
            if lines:
                yield as_bytes(lines) if binary else lines, starts if offsets else None
            report.latest_lines = None
    if splitter.breaks:  # the caller has counted each piece of a line
        report.counters["input_records"] -= splitter.breaks


def _shorter_than(length: int, lines: Column, starts: Column) -> tuple[Column, Column]:
    """Hadoop counts a line's end too."""
    fits = [len(line) + 1 < length for line in as_bytes(lines)]
    return (lines, starts) if all(fits) else (Column(compress(lines, fits)), Column(compress(starts, fits)))


def line_starts(file: InputFile, settings: Settings, dialect: Dialect) -> Iterator[Column]:
    """The offset of every line of a file, in batches."""
    dialect = dialect._replace(invalid_bytes="replace", repairs_bytes=False)  # the lines' reader judges their bytes
    for _, starts in read_lines(FileSplit.all_of(file), settings, dialect, Report(), binary=True, offsets=True):
        assert starts is not None
        yield starts


def line_number(split: FileSplit, offset: int, settings: Settings) -> int:
    """Which line of the split's file starts at `offset`, counting from 1. It reads the file, so keep it for errors."""
    number = 0
    for starts in line_starts(
        InputFile(split.path, split.uri, split.start + split.length, 0, split.pin), settings, SPARK
    ):
        number += bisect_right(starts, offset)
        if starts[len(starts) - 1] >= offset:
            break
    return number


def _scan_start(split: FileSplit, settings: Settings, delimiter: bytes | None) -> int:
    """An offset, at or before the split's start, from which the same delimiters are found as from the file's start.

    That is any offset that no occurrence straddles. Within `\\n\\n\\n`, only an earlier one tells which two count.
    """
    if split.aligned or not delimiter or len(delimiter) == 1:
        return split.start
    reach = len(delimiter) - 1
    offset, window = split.start, 1024 + reach
    while offset:
        base = max(0, offset - window)
        with io.BufferedReader(StoredBytes(split, settings, base, offset)) as stream:
            data = stream.read(offset + reach - base)
        while offset and (not base or offset - base >= reach):
            straddling = data.find(delimiter, max(0, offset - base - reach), offset - base + reach)
            if straddling < 0:
                return offset
            offset = base + straddling
        window = min(2 * window, BATCH_BYTES + reach)
    return 0
