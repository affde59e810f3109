"""Files as byte streams: as they are stored, or unpacked."""

import io
import os
from typing import Any

from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._redaction import redact
from thresher._settings import Settings
from thresher._storage.compression import Decompressing, input_codec
from thresher._storage.dialects import SPARK, Dialect
from thresher._storage.factory import store_of
from thresher._storage.failures import unreadable
from thresher._storage.splits import FileSplit
from thresher._storage.stores import locate
from thresher.errors import InputError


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
