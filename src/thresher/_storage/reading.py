"""Reading files: as byte streams, and split by split as columns of lines."""

import codecs
import io
import os
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from thresher._core import Column
from thresher._core.lines import Splitter, as_bytes, repair
from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage.compression import Decompressing, input_codec
from thresher._storage.dialects import SPARK, Dialect
from thresher._storage.listing import InputFile
from thresher._storage.splits import FileSplit
from thresher._storage.stores import locate, redact, store_of, unreadable
from thresher.errors import InputError

# Below this, it cannot matter that one task reads a whole file.
_LARGE_UNSPLITTABLE_BYTES = 1 << 20
_CAUSES = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "it starts as UTF-32 does, so try --encoding utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "it starts as UTF-16 does, so try --encoding utf-16",
    (b"\x1f\x8b",): "it starts as gzip data does, but only a name that ends in .gz is unpacked",
    (b"PK\x03\x04",): "it starts as a zip file does; if it is a workbook, save it as CSV",
    (b"PAR1",): "it starts as a Parquet file does, which parquetFile reads",
}


class StoredBytes(io.RawIOBase):
    """A file's own bytes from `start` on, counted, with failures as InputError."""

    def __init__(
        self, path: str, settings: Settings, start: int = 0, stop: int | None = None, report: Report | None = None
    ) -> None:
        """The file is known to reach `stop`, and bytes up to there are counted in `report`."""
        self._path, self._position, self._stop, self._report = path, start, stop, report or Report()
        self._source: io.RawIOBase = io.RawIOBase()
        try:
            self._source = store_of(path, settings).open(path, start, stop)
        except OSError as error:
            raise unreadable(path, error) from None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._source.readinto(buffer) or 0
        except OSError as error:
            raise unreadable(self._path, error) from None
        if self._stop is not None and self._position < self._stop:
            if not count:
                raise InputError(f"{redact(self._path)} has become shorter since the input was listed")
            self._report.counters["input_bytes"] += min(count, self._stop - self._position)
        self._position += count
        return count

    def close(self) -> None:
        self._source.close()
        super().close()


def open_input(
    path: str | os.PathLike[str], settings: Settings, dialect: Dialect = SPARK, *, unpack: bool = True
) -> io.BufferedReader:
    """A file at any path or URL, unpacked if its suffix says so. It cannot seek."""
    location = locate(path)
    codec = input_codec(redact(location), dialect) if unpack else None
    stream = StoredBytes(location, settings)
    return io.BufferedReader(Decompressing(stream, codec, redact(location)) if codec else stream, BATCH_BYTES)


def open_split(split: FileSplit, settings: Settings, dialect: Dialect, report: Report) -> io.RawIOBase:
    """From the split's start to the end of its file, unpacked if its suffix says so."""
    codec = input_codec(str(split), dialect)
    stream = StoredBytes(split.path, settings, split.start, split.start + split.length, report)
    return Decompressing(stream, codec, str(split)) if codec else stream


def cut_lines(
    readinto: Callable[[memoryview], int | None], settings: Settings, name: str, delimiter: bytes | None = None
) -> Iterator[Column]:
    """The lines of a blocking stream such as a pipe, as bytes columns. `name` is for the error on a long line."""
    return _batches(Splitter(delimiter, limit=settings.max_line_bytes), readinto, settings, name)


def _batches(
    splitter: Splitter, readinto: Callable[[memoryview], int | None], settings: Settings, name: str
) -> Iterator[Column]:
    while not splitter.done:
        splitter.advance(readinto(splitter.space()) or 0)
        if splitter.ready and (lines := splitter.take()):
            yield lines
    if splitter.too_long:
        raise InputError(
            f"the line at byte {splitter.position:,} of {name} is longer than {settings.max_line_bytes:,} bytes; "
            "raise thresher.maxLineBytes if it really is one line"
        )


def keeps_ascii(encoding: str) -> bool:
    """Whether the bytes of LF and CR mean just that wherever they occur, so that lines can be found undecoded."""
    return "a\r\n".encode(encoding).endswith(b"a\r\n") and not encoding.startswith(("iso2022", "hz", "utf-7"))


def can_split(path: str, settings: Settings, dialect: Dialect) -> bool:
    """Whether the lines of a file can be found from its middle."""
    if input_codec(redact(path), dialect):
        return False
    return settings.encoding == "utf-8" or (keeps_ascii(settings.encoding) and dialect.delimiter in (None, b"\n"))


def likely_cause(split: FileSplit, settings: Settings) -> str | None:
    """Why a file does not read as text, if its first bytes tell."""
    head = b""
    if settings.encoding == "utf-8":
        with suppress(InputError), open_input(split.path, settings) as stream:
            head = stream.read(4)
    return next((cause for signatures, cause in _CAUSES.items() if head.startswith(signatures)), None)


def warn_of_invalid_bytes(split: FileSplit, settings: Settings, report: Report) -> None:
    if not any(note.get("topic") == "encoding" for note in report.notes):
        cause = likely_cause(split, settings) or "if it is in another encoding, name that with --encoding"
        text = (
            f"{split} has bytes that are not valid {settings.encoding.upper()}, and they were read as U+FFFD; {cause}"
        )
        report.note("warning", topic="encoding", text=text)


class Transcoding(io.RawIOBase):
    """A stream in the settings' encoding, as valid UTF-8."""

    def __init__(self, source: io.RawIOBase, split: FileSplit, settings: Settings, report: Report) -> None:
        self._source, self._split, self._settings, self._report = source, split, settings, report
        self._decoder = codecs.getincrementaldecoder(settings.encoding)("replace")
        self._pending = memoryview(b"")
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._pending and not self._ended:
            data = self._source.read(BATCH_BYTES)
            self._ended = not data
            try:
                text = self._decoder.decode(data or b"", self._ended)
            except UnicodeError as error:
                encoding = self._settings.encoding
                raise InputError(f"cannot read {self._split} with --encoding {encoding}: {error}") from None
            if "\ufffd" in text:
                warn_of_invalid_bytes(self._split, self._settings, self._report)
            self._pending = memoryview(text.encode(errors="replace"))
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count

    def close(self) -> None:
        self._source.close()
        super().close()


def read_lines(
    split: FileSplit,
    settings: Settings,
    dialect: Dialect,
    report: Report,
    *,
    binary: bool,
    offsets: bool,
    to_end: bool = False,
) -> Generator[tuple[Column, Column | None], None, None]:
    """Batches of a split's lines, as str or as UTF-8 bytes, each with where its lines start if that is asked for.

    `to_end` reads on to the end of the file. In a file that cannot be split, offsets count unpacked UTF-8.
    """
    name, encoding = str(split), settings.encoding
    stop = split.start + split.length
    stream: io.RawIOBase
    if can_split(split.path, settings, dialect):
        first = split.start + bool(split.start and not split.aligned)
        last = None if to_end else stop - split.aligned
        origin = _scan_start(split, settings, dialect.delimiter)
        stream = StoredBytes(split.path, settings, origin, stop, report)
        report.counters["input_bytes"] -= split.start - origin
    else:
        origin, first, last = 0, 0, None
        stream = open_split(split, settings, dialect, report)
        if split.length >= _LARGE_UNSPLITTABLE_BYTES:
            report.note("unsplittable", path=name, size=split.length)
        if encoding != "utf-8":
            stream, encoding = Transcoding(stream, split, settings, report), "utf-8"

    as_text = not binary or dialect.repairs_bytes
    splitter = Splitter(
        dialect.delimiter,
        separator=dialect.separator,
        text=as_text and encoding == "utf-8",
        strip_bom=dialect.strips_bom and encoding.startswith("utf-8"),
        limit=settings.max_line_bytes,
        origin=origin,
        first=first,
        last=last,
    )
    with stream:
        for lines in _batches(splitter, stream.readinto, settings, name):
            starts = splitter.offsets(lines) if offsets else None
            if encoding != "utf-8":
                lines = _decode(lines, split, settings, report)
            elif as_text and lines.kind == "bytes":
                lines = repair(lines, dialect.latin1_fallback)
                if not dialect.latin1_fallback:
                    warn_of_invalid_bytes(split, settings, report)
            yield as_bytes(lines) if binary else lines, starts


def line_starts(file: InputFile, settings: Settings, dialect: Dialect) -> Iterator[Column]:
    """The offset of every line of a file, in batches."""
    for _, starts in read_lines(FileSplit.all_of(file), settings, dialect, Report(), binary=True, offsets=True):
        assert starts is not None
        yield starts


def line_number(split: FileSplit, offset: int, settings: Settings) -> int:
    """Which line of the split's file starts at `offset`, counting from 1. It reads the file, so keep it for errors."""
    number = 0
    for starts in line_starts(InputFile(split.path, split.uri, split.start + split.length, 0), settings, SPARK):
        number += bisect_right(starts, offset)
        if starts[len(starts) - 1] >= offset:
            break
    return number


def _decode(lines: Column, split: FileSplit, settings: Settings, report: Report) -> Column:
    encoding = settings.encoding
    decoded = [line.decode(encoding, "replace") for line in lines]
    if "\ufffd" in "".join(decoded):
        warn_of_invalid_bytes(split, settings, report)
    return Column(decoded)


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
        with io.BufferedReader(StoredBytes(split.path, settings, base, offset)) as stream:
            data = stream.read(offset + reach - base)
        while offset and (not base or offset - base >= reach):
            straddling = data.find(delimiter, max(0, offset - base - reach), offset - base + reach)
            if straddling < 0:
                return offset
            offset = base + straddling
        window = min(2 * window, BATCH_BYTES + reach)
    return 0
