"""Reading CSV and TSV, as rows or as dicts."""

from __future__ import annotations

import csv
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._core.lines import join
from thresher._formats.csv.cells import unescape_formula
from thresher._formats.csv.layout import Layout, check_delimiter, filled, find_layout, normal_name
from thresher._formats.files import FileReader, reject, tracking
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._settings import Settings
from thresher._storage import SPARK, FileSplit, InputFile, is_local, list_files, reading, splits
from thresher._storage.listing import Paths
from thresher.errors import InputError, UsageError


class Table(NamedTuple):
    """Files with the same columns. An input with no rows has the width 0."""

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


class _RowReader(FileReader):
    """Each file may have a delimiter, titles and column order of its own. Rows come in the first file's order."""

    def __init__(self, first: Layout, first_name: str, delimiter: str | None) -> None:
        self._first, self._first_name = first, first_name
        self._delimiter = delimiter if first.header else first.delimiter

    def layout(self, split: FileSplit, settings: Settings) -> Layout | None:
        header = self._first.header
        layout = find_layout(split, settings, self._delimiter, header is not None, header or ())
        return layout if header or not layout else layout._replace(width=self._first.width, spaced=self._first.spaced)

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for rows, starts, _ in self.read_rows(split, runtime):
            yield tracking(rows, starts, runtime) if runtime.guard else rows

    def read_rows(self, split: FileSplit, runtime: Runtime) -> Iterator[tuple[list[list[str]], Any, Column]]:
        """Batches of rows, with their offsets and the text that they came from."""
        if not (layout := self.layout(split, runtime.settings)):
            return
        order = self._order(layout, split)
        preamble = 0 if split.start else layout.preamble
        if preamble and layout.titles:
            text = f"skipped what stands above the header of {split}: {' / '.join(layout.titles)[:200]!r}"
            runtime.report.note("warning", topic="titles", text=text)
        if preamble and any(name == f"_c{index}" for index, name in enumerate(layout.header or ()) if index):
            text = f"the header of {split} has gaps: {layout.header!r:.200}; if it is the wrong row, name some columns"
            runtime.report.note("warning", topic="header gaps", text=text)
        for lines, starts in reading.read_lines(
            split, runtime.settings, layout.dialect, runtime.report, binary=False, offsets=True
        ):
            assert starts is not None
            skipped = min(preamble, len(lines))
            preamble -= skipped
            lines, starts = lines.slice(skipped, len(lines)), starts.slice(skipped, len(lines))
            rows, offsets = _parse_rows(lines, starts, layout, split, runtime)
            runtime.report.counters["input_records"] += len(rows)
            yield [[row[index] for index in order] for row in rows] if order else rows, offsets, lines

    def _order(self, layout: Layout, split: FileSplit) -> list[int] | None:
        """Where this file has each of the first file's columns, if that is elsewhere."""
        ours, theirs = list(map(normal_name, layout.header or ())), list(map(normal_name, self._first.header or ()))
        if ours == theirs:
            return None
        if sorted(ours) != sorted(theirs) or len(set(ours)) < len(ours):
            raise InputError(
                f"{split} has the columns {layout.header}, but {self._first_name} has {self._first.header}"
            )
        places = {name: index for index, name in enumerate(ours)}
        return [places[name] for name in theirs]


def _parse_rows(
    lines: Column, starts: Column, layout: Layout, split: FileSplit, runtime: Runtime
) -> tuple[list[list[str]], Column | list[int]]:
    """Each line is one row. Only a batch with something odd in it is gone through row by row."""
    parse = partial(csv.reader, delimiter=layout.delimiter, skipinitialspace=layout.spaced)
    try:
        rows = list(parse(lines, strict=True))
        if set(map(len, rows)) == {layout.width} and all(map(str.strip, map("".join, rows))):
            return rows, starts
    except csv.Error:
        pass
    rows, offsets = [], []
    blank = layout.delimiter + " \t"
    for line, start in zip(lines, starts, strict=True):
        if not line.strip(blank):
            continue
        try:
            row = next(parse([line], strict=True))
        except csv.Error as error:
            # Text after a closing quote is kept, as spreadsheets keep it, unless the quote has swallowed lines.
            if "\n" in line or "\r" in line or "end of data" in str(error):
                reject(line, start, "a quoted field is not closed", split, runtime)
                continue
            row = next(parse([line]))
        if len(row) >= layout.width >= filled(row):
            rows.append(row[: layout.width])
            offsets.append(start)
        else:
            problem = f"expected {layout.width} fields separated by {layout.delimiter!r}, found {len(row)}"
            reject(line, start, problem, split, runtime)
    return rows, offsets


def _cut_between_rows(
    files: list[InputFile], settings: Settings, reader: _RowReader, wanted: int
) -> Iterator[FileSplit]:
    """Only a scan from the top can tell which line breaks are quoted, so the driver scans each file that it splits.

    That reads a remote file twice, so one is split only when there would otherwise be too few partitions.
    """
    goal = max(1, sum(file.size for file in files) // max(wanted, 1))
    for file in (file for file in files if file.size):
        targets = splits.even_starts(file.size, min(goal, file.block_size) if is_local(file.path) else goal)[:0:-1]
        starts = [0]
        if targets and splits.can_split(file.path, settings, SPARK):
            layout = reader.layout(FileSplit.all_of(file), settings)
            if not layout:
                continue
            preamble = layout.preamble
            for offsets in reading.line_starts(file, settings, layout.dialect):
                while targets and (row := bisect_left(offsets, targets[-1], preamble)) < len(offsets):
                    targets.pop()
                    starts += [offsets[row]] * (offsets[row] > starts[-1])
                preamble = max(0, preamble - len(offsets))
                if not targets:
                    break
        yield from splits.cut_file(file, starts, settings, aligned=True)


def open_table(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int = 1,
    delimiter: str | None = None,
    header: bool,
    wanted: Sequence[str] = (),
) -> Table:
    """Lists the files and reads the top of the first at once. `wanted` names help to find a header under a title."""
    return _open(paths, settings, min_partitions, delimiter, header, wanted)[0]


def _open(
    paths: Paths, settings: Settings, partitions: int, delimiter: str | None, header: bool, wanted: Sequence[str]
) -> tuple[Table, _RowReader]:
    delimiter = None if delimiter is None else check_delimiter(delimiter)
    files = list_files(paths, settings)
    names = [name for name in wanted if not name.strip().isdecimal()]
    first, first_name = Layout(delimiter or ",", None, 0, 0, []), ""
    for split in (FileSplit.all_of(file) for file in files if file.size):
        if layout := find_layout(split, settings, delimiter, header, names):
            first, first_name = layout, str(split)
            break
    reader = _RowReader(first, first_name, delimiter)
    rows = Source(f"table {first_name}", reader, lambda: list(_cut_between_rows(files, settings, reader, partitions)))
    return Table(first.header, first.delimiter, first.width, rows), reader


class _DictReader(FileReader):
    def __init__(self, rows: _RowReader, keys: Sequence[str], indexes: Sequence[int] | None) -> None:
        self._rows, self._keys, self._indexes = rows, keys, indexes

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        keys, indexes = self._keys, self._indexes
        for rows, starts, lines in self._rows.read_rows(split, runtime):
            if indexes is not None:
                rows = [[row[index] for index in indexes] for row in rows]
            if re.search(rb"'\s*[-+=@]", join(lines)):
                rows = [list(map(unescape_formula, row)) for row in rows]
            dicts = map(dict, map(zip, repeat(keys), rows))
            yield tracking(dicts, starts, runtime) if runtime.guard else dicts


def csv_source(
    paths: Paths,
    settings: Settings,
    *,
    min_partitions: int = 1,
    delimiter: str | None = None,
    header: bool = True,
    columns: Sequence[str] | None = None,
) -> Source:
    """A dict of str for each row.

    With a header, `columns` picks some, in any letter case, and spells their keys. Without one it names them all; the
    default names are `_c0`, `_c1` and so on.
    """
    table, reader = _open(paths, settings, min_partitions, delimiter, header, columns or ())
    names = [unescape_formula(name) for name in table.header or ()]
    keys = list(columns or names or (f"_c{index}" for index in range(table.width)))
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(
            f"several columns are named {repeated[0]!r}, and a dict can hold only one; choose with `columns`"
        )
    if not header and table.width not in (0, len(keys)):
        raise UsageError(f"{len(keys)} columns were named, but the rows have {table.width} fields")
    table.rows.operator = _DictReader(reader, keys, list(map(table.column, keys)) if header and columns else None)
    return table.rows
