"""Sources that read files. Paths are made absolute at once, and listed when partitions are first needed."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from thresher import _core
from thresher._core import Column
from thresher._core.lines import fixed_records, repair
from thresher._lift import Verdict
from thresher._plan.dataset import Source
from thresher._plan.operator import Operator, Part
from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._records.chunks import BATCH_BYTES
from thresher._settings import Settings
from thresher._storage import SPARK, Dialect, FileSplit, InputFile, SplitGroup, list_files, reading, redact, splits
from thresher._storage.listing import Paths, locate_all
from thresher._storage.streams import StoredBytes, Transcoding, open_split, warn_of_invalid_bytes
from thresher.errors import InputError, UsageError

# Divides the listed files into partitions.
Cut: TypeAlias = Callable[[list[InputFile]], Iterable[FileSplit | SplitGroup]]


class FileReader(Operator):
    """Reads each split of a partition in turn."""

    # Records in the shape of those it gives, where that is always the same.
    sample: Sequence[Any] = ()

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        """Adds to the counters `input_records` and `input_bytes`."""
        raise NotImplementedError

    def compute(self, part: Part) -> Chunks:
        for split in part.split.splits if isinstance(part.split, SplitGroup) else [part.split]:
            part.runtime.split, part.runtime.position = split, None
            yield from self.read(split, part.runtime)
            part.runtime.position = None  # whatever is still to come was held back, and may be any record

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        return [], Column(self.sample).slice(0, 0) if self.sample else None


def file_source(paths: Paths, settings: Settings, reader: FileReader, cut: Cut, dialect: Dialect, name: str) -> Source:
    locations = locate_all(paths, dialect)
    listing = dialect._replace(comma_lists=False)
    shown = ",".join(map(redact, locations[:3])) + (",..." if len(locations) > 3 else "")
    return Source(f"{name} {shown}", reader, lambda: list(cut(list_files(locations, settings, listing))))


class LineReader(FileReader):
    def __init__(self, dialect: Dialect, *, binary: bool = False, offsets: bool = False) -> None:
        self._dialect, self._binary, self._offsets = dialect, binary, offsets
        line = b"" if binary else ""
        self.sample = [(0, line) if offsets else line]

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        offsets = self._offsets or runtime.guard is not None
        for lines, starts in reading.read_lines(
            split, runtime.settings, self._dialect, runtime.report, binary=self._binary, offsets=offsets
        ):
            runtime.report.counters["input_records"] += len(lines)
            batch = _core.tuples([starts, lines]) if starts and self._offsets else lines
            yield tracking(batch, starts, runtime) if starts and runtime.guard else batch


def tracking(records: Iterable[Any], starts: Iterable[int], runtime: Runtime) -> Iterator[Any]:
    """Keeps `runtime.position` at the start of the latest record."""
    for runtime.position, record in zip(starts, records, strict=True):
        yield record


def text_source(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int = 1,
    dialect: Dialect = SPARK,
    binary: bool = False,
    offsets: bool = False,
    delimiter: bytes | None = None,
    cut: Cut | None = None,
    name: str = "textFile",
) -> Source:
    """Lines, as str or with `binary` as bytes; with `offsets`, pairs of a line's byte offset and the line."""
    if delimiter:
        dialect = dialect._replace(delimiter=delimiter)
    cut = cut or partial(splits.by_size, settings=settings, dialect=dialect, wanted=min_partitions)
    return file_source(paths, settings, LineReader(dialect, binary=binary, offsets=offsets), cut, dialect, name)


def packed(settings: Settings, cores: int, dialect: Dialect = SPARK) -> Cut:
    """The partitions of `spark.read.text`."""
    return partial(splits.packed, settings=settings, dialect=dialect, cores=cores)


def equal_shares(settings: Settings, count: int) -> Cut:
    return partial(splits.equal_shares, settings=settings, dialect=SPARK, count=count)


def every_n_lines(settings: Settings, count: int, dialect: Dialect) -> Cut:
    """The splits of Hadoop's `NLineInputFormat`. The driver reads the files to find them."""
    if count < 1:
        raise UsageError(f"a split must have at least one line, not {count}")

    def cut(files: list[InputFile]) -> Iterator[FileSplit]:
        for file in files:
            if not splits.can_split(file.path, settings, dialect):
                raise InputError(
                    f"{redact(file.path)} cannot be split by lines: it is compressed, or its encoding bars it"
                )
            starts: list[int] = []
            seen = 0
            for offsets in reading.line_starts(file, settings, dialect):
                starts += offsets.tolist()[-seen % count :: count]
                seen += len(offsets)
            if starts:
                yield from splits.cut_file(file, starts, settings, aligned=True)

    return cut


class _WholeFileReader(FileReader):
    def __init__(self, dialect: Dialect, binary: bool) -> None:
        self._dialect, self._binary = dialect, binary
        self.sample = [("", b"" if binary else "")]

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        settings, report = runtime.settings, runtime.report
        stream = open_split(split, settings, self._dialect, report)
        if not self._binary and settings.encoding != "utf-8":
            stream = Transcoding(stream, split, settings, report)
        with stream:
            content: bytes | str = b"".join(iter(partial(stream.read, BATCH_BYTES), b""))
        if not self._binary:
            try:
                content = content.decode()  # type: ignore[union-attr]
            except UnicodeDecodeError:
                content = repair(Column([content]))[0]
                warn_of_invalid_bytes(split, settings, report)
        report.counters["input_records"] += 1
        yield [(split.uri, content)]


def whole_files(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int | None = None,
    dialect: Dialect = SPARK,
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
        return splits.combined(each, splits.bytes_per_core(files, min_partitions) if binary else share)

    reader = _WholeFileReader(dialect._replace(unpacks=()) if binary else dialect, binary)
    return file_source(paths, settings, reader, cut, dialect, name)


class _FixedLengthReader(FileReader):
    sample = (b"",)

    def __init__(self, length: int) -> None:
        self._length = length

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        stop = split.start + split.length
        batch_bytes = max(1, BATCH_BYTES // self._length) * self._length
        stored = StoredBytes(split.path, runtime.settings, split.start, stop, runtime.report)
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
