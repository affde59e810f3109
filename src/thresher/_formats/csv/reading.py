"""Reading CSV and TSV, as lists of cells or as dicts."""

from __future__ import annotations

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from thresher import _core
from thresher._core import Column, RecordType
from thresher._core import kernels as k
from thresher._core.tables import RowFinder, unescape_formulas, with_nulls
from thresher._formats.csv import formulas
from thresher._formats.csv.delimiters import check_delimiter
from thresher._formats.csv.layout import Layout, Options, find_layout, normal_name
from thresher._formats.csv.typed import parse_cells
from thresher._formats.files import FileReader, ignored_failures, reject, tracking
from thresher._formats.hive import TABLES, Folders
from thresher._formats.schema import Type, parse_schema
from thresher._formats.text import setting_aside
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunk, Chunks
from thresher._records.chunks import BATCH_BYTES, LazyRecords
from thresher._settings import Settings
from thresher._storage import FileSplit, InputFile, is_local, list_files, reading, splits
from thresher._storage.locations import Paths
from thresher._storage.streams import StoredBytes
from thresher.errors import InputError, UsageError


class Table(NamedTuple):
    """Files with the same columns, those of their folders last. An input with no rows has the width 0."""

    header: list[str] | None
    delimiter: str
    width: int
    rows: Source  # of lists of str, each as long as `width`

    def column(self, name: str | int) -> int:
        """The index of a column given by its name, in any letter case, or else by its number from 1."""
        text, header = str(name), self.header or []
        for spell in (str, normal_name) if isinstance(name, str) else ():
            matches = [index for index, column in enumerate(header) if spell(column) == spell(text)]
            if len(matches) > 1:
                raise UsageError(f"{len(matches)} columns are named {text!r}; give a column's number instead")
            if matches:
                return matches[0]
        if text.strip().isdecimal() and int(text) >= 1 and (int(text) <= self.width or not self.width):
            return int(text) - 1
        if not self.width:
            return 0
        there = f"are {', '.join(header)}" if header else f"are {self.width}, with no header"
        raise UsageError(f"there is no column {text!r}; there {there}")


class _File(NamedTuple):
    split: FileSplit
    layout: Layout
    header: list[str] | None  # with no escapes
    constants: dict[str, str | None]  # the columns that only its folders have

    @property
    def names(self) -> list[str]:
        return [*(self.header or (f"_c{at}" for at in range(self.layout.width))), *self.constants]


class _Rows(NamedTuple):
    """The good rows of a batch."""

    cells: Column  # the file's own, in its own order
    lines: Column
    starts: Column
    # For each of the table's columns, its index among the cells, or its one value.
    places: Sequence[int | str | None]

    def field(self, at: int, nulls: bool = False) -> Column:
        """With `nulls`, a cell that is empty and not quoted is None."""
        if not isinstance(place := self.places[at], int):
            return _core.repeat(place if nulls else place or "", len(self.cells))
        cells = k.item_at(self.cells, Column([place]))[0]
        return with_nulls(cells) if nulls else cells


class _Files:
    """Each file may have a delimiter, titles and column order of its own. Columns come in the first file's order."""

    def __init__(self, paths: Paths, files: Sequence[InputFile], settings: Settings, options: Options) -> None:
        self._options, self._folders = options, Folders(paths)
        self.first: _File | None = None
        opened = (self._open_unless_ignored(file, settings) for file in files if file.size)
        if first := next(filter(None, opened), None):
            delimiter = options.delimiter if options.header else first.layout.delimiter
            names = [name for at, name in enumerate(first.layout.header or ()) if name != f"_c{at}"]
            self.first, self._options = first, options._replace(delimiter=delimiter, names=names)

    def open(self, split: FileSplit, settings: Settings) -> _File | None:
        """None if the split's file has no rows."""
        in_folders = self._folders.texts(split)
        own = [name for name in self._options.names if normal_name(name) not in map(normal_name, in_folders)]
        if not (
            layout := find_layout(split, settings, self._options._replace(names=own), self.first and self.first.layout)
        ):
            return None
        if layout.header is None and self.first:
            layout = layout._replace(width=self.first.layout.width, spaced=self.first.layout.spaced)
        header = formulas.unescaped_header(layout.header, split, settings)
        taken = set(map(normal_name, header or ()))
        return _File(
            split, layout, header, {name: text for name, text in in_folders.items() if normal_name(name) not in taken}
        )

    def _open_unless_ignored(self, file: InputFile, settings: Settings) -> _File | None:
        with suppress(*ignored_failures(settings)):
            return self.open(FileSplit.all_of(file), settings)
        return None

    def read(self, split: FileSplit, runtime: Runtime) -> Iterator[_Rows]:
        settings, report = runtime.settings, runtime.report
        if not (file := self.open(split, settings)):
            return
        layout = file.layout
        own = [*range(layout.width), *file.constants.values()]
        places = [own[at] for at in self._order(file)]
        if layout.titles and not split.start:
            text = f"skipped what stands above the header of {split}: {' / '.join(layout.titles)[:200]!r}"
            report.note("warning", topic="titles", text=text)
        is_escaped = cache(partial(formulas.is_escaped, split, settings))
        for lines, starts in reading.read_lines(
            split, settings, layout.dialect, report, binary=False, offsets=True, set_aside=setting_aside(runtime)
        ):
            assert starts is not None
            if above := bisect_left(starts, layout.start) if starts[0] < layout.start else 0:
                lines, starts = lines.slice(above, len(lines)), starts.slice(above, len(lines))
            cells, good, bad = layout.cut(lines)
            for row, problem in bad:
                reject(lines[row], starts[row], layout.describe(problem, lines[row], len(cells[row])), split, runtime)
            if len(good) < len(lines):
                cells, lines, starts = cells.gather(good), lines.gather(good), starts.gather(good)
            if "/part-" in split.path and (unescaped := unescape_formulas(cells)) and is_escaped():
                cells = unescaped
            if cells:
                yield _Rows(cells, lines, starts, places)

    def _order(self, file: _File) -> Sequence[int]:
        """Where a file has each of the first file's columns."""
        assert self.first
        for spell in (str, normal_name):
            ours, theirs = list(map(spell, file.names)), list(map(spell, self.first.names))
            if ours == theirs:
                return range(len(ours))
            if sorted(ours) == sorted(theirs) and len(places := {name: at for at, name in enumerate(ours)}) == len(
                ours
            ):
                return [places[name] for name in theirs]
        raise InputError(f"{file.split} has the columns {file.names}, but {self.first.split} has {self.first.names}")

    def cut(self, files: Sequence[InputFile], settings: Settings, wanted: int) -> Iterator[FileSplit]:
        """Only a scan from the top can tell which line breaks are quoted, so the driver scans each file that it splits.

        That reads a remote file twice, so one is split only when there would otherwise be too few partitions.
        """
        goal = max(1, sum(file.size for file in files) // max(wanted, 1))
        for file in (file for file in files if file.size):
            targets = splits.even_starts(file.size, min(goal, file.block_size) if is_local(file.path) else goal)[1:]
            starts = [0]
            is_cut = targets and splits.can_split(file.path, settings, TABLES)
            if is_cut and (opened := self._open_unless_ignored(file, settings)):
                starts += _row_starts(file, settings, opened.layout, targets)
            yield from splits.cut_file(file, starts, settings, aligned=True)


def _row_starts(file: InputFile, settings: Settings, layout: Layout, targets: list[int]) -> list[int]:
    finder = RowFinder(layout.delimiter, layout.spaced, layout.quotes, targets)
    block = memoryview(bytearray(BATCH_BYTES))
    with io.BufferedReader(StoredBytes(file, settings, 0, file.size)) as stream:
        while not finder.done and (count := stream.readinto(block)):
            finder.feed(block[:count])
    return [start for start in finder.starts if start < file.size]


def _counted(records: Column | LazyRecords, starts: Column, runtime: Runtime) -> Chunk:
    runtime.report.counters["input_records"] += len(records)
    return tracking(records, starts, runtime) if runtime.guard else records


class _ListReader(FileReader):
    def __init__(self, files: _Files) -> None:
        self.files = files
        self.sample = [[""]]

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for rows in self.files.read(split, runtime):
            is_as_cut = rows.places == list(range(len(rows.places)))
            cells = rows.cells if is_as_cut else k.lists_of(*map(rows.field, range(len(rows.places))))
            yield _counted(cells, rows.starts, runtime)


def open_table(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int = 1,
    delimiter: str | None = None,
    header: bool,
    quotes: bool | None = None,
    wanted: Sequence[str] = (),
) -> Table:
    """Lists the files and reads the top of the first at once. `wanted` names help to find a header under a title."""
    delimiter = None if delimiter is None else check_delimiter(delimiter)
    listed = list_files(paths, settings, TABLES)
    names = [name for name in wanted if not name.strip().isdecimal()]
    files = _Files(paths, listed, settings, Options(delimiter, header, quotes, names))
    first = files.first
    rows = Source(
        f"table {first.split if first else ''}",
        _ListReader(files),
        lambda: list(files.cut(listed, settings, min_partitions)),
    )
    if not first:
        return Table(None, delimiter or ",", 0, rows)
    return Table(first.names if header else None, first.layout.delimiter, len(first.names), rows)


class _Dicts(LazyRecords):
    form = "dict"

    def __init__(self, rows: _Rows, indexes: dict[str, int]) -> None:
        self._rows, self.names, self._indexes = rows, list(indexes), list(indexes.values())

    def __len__(self) -> int:
        return len(self._rows.cells)

    def field(self, at: int) -> Column:
        return self._rows.field(self._indexes[at])


class _DictReader(FileReader):
    def __init__(self, files: _Files, indexes: dict[str, int], types: dict[str, Type]) -> None:
        self._files, self._indexes, self._types = files, indexes, types
        self.sample = [] if types else [dict.fromkeys(indexes, "")]

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for rows in self._files.read(split, runtime):
            if self._types:
                yield _counted(*self._typed(rows, split, runtime), runtime)
            else:
                yield _counted(_Dicts(rows, self._indexes), rows.starts, runtime)

    def _typed(self, rows: _Rows, split: FileSplit, runtime: Runtime) -> tuple[Column, Column]:
        """Every field is parsed, used or not, so that a bad cell is found whatever is lifted."""
        fields = []
        problems: dict[int, str] = {}
        for name, at in self._indexes.items():
            values, misfits = parse_cells(rows.field(at, nulls=True), self._types.get(name, Type("string")))
            fields.append(values)
            for row, misfit in misfits.items():
                problems.setdefault(row, f"the column {name!r} cannot hold {misfit.value!r:.100} ({misfit.reason})")
        records = _core.records(RecordType("dict", list(self._indexes)), fields)
        if not problems:
            return records, rows.starts
        for row in sorted(problems):
            reject(rows.lines[row], rows.starts[row], problems[row], split, runtime)
        good = Column([row for row in range(len(records)) if row not in problems])
        return (records.gather(good), rows.starts.gather(good)) if good else (good, good)


def csv_source(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int = 1,
    delimiter: str | None = None,
    header: bool = True,
    quotes: bool | None = None,
    columns: Sequence[str] | None = None,
    schema: object = None,
) -> Source:
    """A dict for each row, of str unless there is a `schema`.

    With a header, `columns` or `schema` picks some columns, in any letter case, and spells their keys. Without one it
    names them all; the default names are `_c0`, `_c1` and so on.
    """
    if isinstance(columns, str) or (columns is not None and schema is not None):
        raise UsageError("give either `columns`, a list of names, or `schema`, such as 'word string, n long'")
    types = {} if schema is None else parse_schema(schema).fields
    keys = list(columns or types)
    table = open_table(
        paths, settings, min_partitions=min_partitions, delimiter=delimiter, header=header, quotes=quotes, wanted=keys
    )
    assert isinstance(table.rows.operator, _ListReader)
    files = table.rows.operator.files
    indexes: list[tuple[str, int]] = []
    if first := files.first:
        names, width = first.names, first.layout.width
        if keys and header:
            indexes = [(key, table.column(key)) for key in keys]
            taken = {at for _, at in indexes}
            indexes += [(names[at], at) for at in range(width, len(names)) if types and at not in taken]
        else:
            if keys:
                own = keys if len(keys) == width else [key for key in keys if key not in first.constants]
                if len(own) != width:
                    raise UsageError(f"{len(own)} columns were named, but the rows have {width} fields")
                names[:width] = own
            indexes = [(name, at) for at, name in enumerate(names) if at < width or name not in names[:width]]
    if repeated := [key for key, count in Counter(key for key, _ in indexes).items() if count > 1]:
        raise InputError(
            f"several columns are named {repeated[0]!r}, and a dict can hold only one; choose with `columns`"
        )
    table.rows.operator = _DictReader(files, dict(indexes), types)
    return table.rows
