"""Files that are not cut into lines: each is one record, or a series of records of one length."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from functools import partial

from thresher._core import Column
from thresher._core.lines import fixed_records, repair
from thresher._formats.files import FileReader, file_source, tracking
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._records.chunks import BATCH_BYTES
from thresher._settings import Settings
from thresher._storage import SPARK, Dialect, FileSplit, InputFile, SplitGroup, redact, splits
from thresher._storage.decoding import Transcoding, invalid_bytes, warn_of_invalid_bytes
from thresher._storage.locations import Paths
from thresher._storage.streams import StoredBytes, open_split
from thresher.errors import InputError, UsageError

_WHOLE_FILES = SPARK._replace(subfolders="skip")


class _WholeFileReader(FileReader):
    def __init__(self, dialect: Dialect, binary: bool) -> None:
        self._dialect, self._binary = dialect, binary
        self.sample = [("", b"" if binary else "")]

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        settings, report = runtime.settings, runtime.report
        stream = open_split(split, settings, self._dialect, report)
        if not self._binary and settings.encoding != "utf-8":
            stream = Transcoding(stream, split, settings, self._dialect, report)
        with stream:
            content: bytes | str = b"".join(iter(partial(stream.read, BATCH_BYTES), b""))
        if not self._binary:
            try:
                content = content.decode()  # type: ignore[union-attr]
            except UnicodeDecodeError as error:
                if self._dialect.invalid_bytes == "refuse":
                    raise invalid_bytes(split, settings, error.start) from None
                content = repair(Column([content]))[0]
                warn_of_invalid_bytes(split, settings, report)
        report.counters["input_records"] += 1
        yield [(split.uri, content)]


def whole_files(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int | None = None,
    dialect: Dialect = _WHOLE_FILES,
    binary: bool = False,
    name: str = "wholeTextFiles",
) -> Source:
    """Pairs of a file's URI and its content: unpacked text with its BOM and line ends, or with `binary` its own bytes.

    Files are grouped as by `wholeTextFiles` or `binaryFiles`. With no `min_partitions`, each is a partition.
    """

    def cut(files: list[InputFile]) -> Iterable[FileSplit | SplitGroup]:
        each = splits.whole(files, settings)
        if min_partitions is None:
            return each
        share = -(-sum(file.size for file in files) // max(min_partitions, 1))
        return splits.combined(each, splits.bytes_per_core(files, settings, min_partitions) if binary else share)

    reader = _WholeFileReader(dialect._replace(unpacks=()) if binary else dialect, binary)
    return file_source(paths, settings, reader, cut, dialect, name)


class _FixedLengthReader(FileReader):
    sample = (b"",)

    def __init__(self, length: int) -> None:
        self._length = length

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        stop = split.start + split.length
        batch_bytes = max(1, BATCH_BYTES // self._length) * self._length
        stored = StoredBytes(split, runtime.settings, split.start, stop, runtime.report)
        with io.BufferedReader(stored) as stream:
            for start in range(split.start, stop, batch_bytes):
                batch = fixed_records(stream.read(min(batch_bytes, stop - start)), self._length)
                runtime.report.counters["input_records"] += len(batch)
                starts = range(start, start + len(batch) * self._length, self._length)
                yield tracking(batch, starts, runtime) if runtime.guard else batch


def fixed_length_records(paths: Paths, settings: Settings, length: int, *, name: str = "binaryRecords") -> Source:
    """Files cut into bytes records of one length."""
    if length < 1:
        raise UsageError(f"a record must be at least one byte long, not {length}")

    def cut(files: list[InputFile]) -> Iterator[FileSplit]:
        for file in files:
            if file.size % length:
                raise InputError(f"{redact(file.path)} has {file.size:,} bytes, which is not a multiple of {length:,}")
            if file.size:
                starts = splits.even_starts(file.size, max(1, file.block_size // length) * length)
                yield from splits.cut_file(file, starts, settings, aligned=True)

    return file_source(paths, settings, _FixedLengthReader(length), cut, SPARK, name)
