"""CSV and TSV as people save them: finding a file's layout. The `csv` module does the parsing."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from thresher._formats.csv.cells import USUAL_DELIMITERS
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage.decoding import likely_cause
from thresher._storage.dialects import SPARK, Dialect
from thresher._storage.reading import read_lines
from thresher._storage.splits import FileSplit
from thresher.errors import InputError, UsageError

_SAMPLE_LINES = 1000
_SAMPLE_BYTES = 4 << 20


class Layout(NamedTuple):
    delimiter: str
    header: list[str] | None
    width: int
    preamble: int  # how many rows come before the data, empty ones and the header included
    titles: list[str]  # the rows above the header that were not empty
    spaced: bool = False  # a space follows every delimiter, and is no part of the field

    @property
    def dialect(self) -> Dialect:
        return SPARK._replace(separator=(self.delimiter + " " * self.spaced).encode())


def check_delimiter(delimiter: str) -> str:
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter.lower(), delimiter)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise UsageError(f"a delimiter is one ASCII character other than a quote or line end, not {delimiter!r}")
    return delimiter


def normal_name(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return " ".join(name.split()).casefold()


def filled(row: Sequence[str]) -> int:
    """The width of a row without its empty cells at the end."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1].strip()), 0)


def _allow_long_fields(settings: Settings) -> None:
    """The `csv` module has one limit for the whole process, and by default it is 128 KiB."""
    csv.field_size_limit(max(csv.field_size_limit(), settings.max_line_bytes))


def find_layout(
    split: FileSplit, settings: Settings, delimiter: str | None, header: bool, wanted: Sequence[str] = ()
) -> Layout | None:
    """From the top of the split's file; None if it has no rows. A row with all the `wanted` names is the header."""
    _allow_long_fields(settings)
    lines, is_all = _head(split, settings)
    if "\ufffd" in "".join(lines) and (cause := likely_cause(split, settings)):
        raise InputError(f"{split} is not a table in UTF-8: {cause}")
    declared = re.fullmatch(r'(?i)"?sep=([^"])"?[\t,;|]*\n', lines[0]) if lines else None
    if declared:
        delimiter, lines = delimiter or check_delimiter(declared[1]), lines[1:]
    spaced = {each for each in ",;" if not delimiter and _is_spaced(lines, each)}
    samples = {
        each: list(csv.reader(lines, delimiter=each, skipinitialspace=each in spaced))
        for each in delimiter or USUAL_DELIMITERS
    }
    for rows in samples.values():
        if not is_all and len(rows) > 1:
            rows.pop()  # it may have been cut within a quoted field
    names = {normal_name(name) for name in wanted} if header else set()
    delimiter = delimiter or _choose_delimiter(samples, names, str(split))
    rows = samples[delimiter]
    if not (width := _commonest_width(rows)[0]):
        return None
    if not header:
        return Layout(delimiter, None, width, bool(declared), [], delimiter in spaced)
    top = _header_index(rows, width, names)
    # Spreadsheets pad every row to the widest they have seen.
    width = max(filled(rows[top]), min(len(rows[top]), max(map(filled, rows[top:]))))
    columns = [name.strip() or f"_c{index}" for index, name in enumerate(rows[top][:width])]
    titles = [delimiter.join(row[: filled(row)]) for row in rows[:top] if filled(row)]
    return Layout(delimiter, columns, width, bool(declared) + top + 1, titles, delimiter in spaced)


def _head(split: FileSplit, settings: Settings) -> tuple[list[str], bool]:
    """The first lines, LF-ended, and whether they are all there are."""
    head: list[str] = []
    useful = size = 0
    whole = FileSplit(split.path, split.uri, 0, split.length)
    with closing(read_lines(whole, settings, SPARK, Report(), binary=False, offsets=False, to_end=True)) as batches:
        for lines, _ in batches:
            for line in lines:
                if useful == _SAMPLE_LINES or (useful > 4 and size > _SAMPLE_BYTES):
                    return head, False
                head.append(line + "\n")
                size += len(line)
                useful += bool(line.strip(USUAL_DELIMITERS + ' "'))
    return head, True


def _is_spaced(lines: list[str], delimiter: str) -> bool:
    """Whether several lines have the delimiter, and outside quotes it is never followed at once by text."""
    unquoted = '"'.join("".join(lines).split('"')[::2])
    is_tight = re.search(f'{delimiter}[^ \n"{delimiter}]', unquoted)
    return not is_tight and sum(f"{delimiter} " in line for line in unquoted.split("\n")) > 1


def _commonest_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The width that most rows with something in them have, the widest if several tie, and how many have it."""
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _has_names(row: Sequence[str], names: set[str]) -> bool:
    return bool(names) and names <= set(map(normal_name, row))


def _choose_delimiter(samples: dict[str, list[list[str]]], names: set[str], file: str) -> str:
    """The one that cuts the largest share of its rows into the same number of fields.

    A count would not do: under the wrong delimiter, each line of a quoted field is a row of its own.
    """
    usual = "\t" if re.search(r"(?i)\.(tsv|tab)(\.\w+)?$", file) else ","

    def merit(delimiter: str) -> tuple[bool, float]:
        rows = [row for row in samples[delimiter] if filled(row)]
        count = _commonest_width(row for row in rows if len(row) > 1)[1]
        is_credible = bool(rows) and (len(rows[0]) > 1 or 2 * count >= len(rows))
        return any(_has_names(row, names) for row in rows), count / len(rows) if is_credible else 0

    merits = {delimiter: merit(delimiter) for delimiter in samples}
    best = [delimiter for delimiter in samples if merits[delimiter] == max(merits.values())]
    if not merits[best[0]][1]:
        return usual if usual in best else best[0]
    # A tab in every row is no accident, and a bar is more often part of a value than a comma is.
    if len(best) == 1 or best[0] == "\t" or best == [",", "|"]:
        return best[0]
    raise InputError(
        f"cannot tell whether {best[0]!r} or {best[1]!r} separates the fields of {file}; name the delimiter"
    )


def _header_index(rows: list[list[str]], width: int, names: set[str]) -> int:
    """A title is a row of one cell, or a narrow row with an empty row between it and the table."""
    named = [index for index, row in enumerate(rows) if _has_names(row, names)]
    if named and (wide := [index for index in named if filled(rows[index]) >= width]):
        return wide[0]
    widths = list(map(filled, rows))
    widest = max(each for row, each in zip(rows, widths, strict=True) if len(row) == width)
    full = next(index for index, each in enumerate(widths) if each >= widest)
    if named:
        return named[0]
    if full and not widths[full - 1] and all(2 * each <= widest + 1 for each in widths[:full]):
        return full
    return next(index for index, each in enumerate(widths) if each >= min(2, widest))
