"""Files as byte streams: as they are stored, unpacked, or turned into UTF-8."""

import codecs
import io
import os
from contextlib import suppress
from typing import Any

from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._redaction import redact
from thresher._settings import Settings
from thresher._storage.compression import Decompressing, input_codec
from thresher._storage.dialects import SPARK, Dialect
from thresher._storage.factory import store_of
from thresher._storage.splits import FileSplit
from thresher._storage.stores import locate, unreadable
from thresher.errors import InputError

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
