"""Writing the cells of CSV and TSV so that readers, and spreadsheets, take them for the text that they are."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

# Those that a reader chooses among when it is not told.
USUAL_DELIMITERS = "\t,;|"
# What a spreadsheet would compute rather than show. `-5`, `+44 20 7946` and `@name` call nothing, and stay as they are.
# Apostrophes in front are included so that escaping can be undone exactly.
_FORMULA = re.compile(r"'*\s*(=|(?![-+][\d.]+[eE]\+\d+\Z)[-+@].*[(|!+*/^&=<>])", re.DOTALL)


def escape_formula(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would compute it."""
    return "'" + text if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class _Echo:
    """Makes `writerow` return the row's text."""

    write = staticmethod(str)


def format_rows(rows: Iterable[Sequence[Any]], delimiter: str) -> Iterator[str]:
    """Each row as CSV with no line end. A row of empty cells is quoted, which tells it from an empty line."""
    # The writer quotes the characters of its own line end, so it is given both.
    format_row = csv.writer(_Echo, delimiter=delimiter, lineterminator="\r\n").writerow
    blank = delimiter + " \t"
    for row in rows:
        line = format_row(row)[:-2]
        yield line if line.strip(blank) else delimiter.join(f'"{cell or ""}"' for cell in row)


def quote_lone(line: str) -> str:
    """For a row of one cell. With no delimiter of its own to see, a reader would take one in the text for it."""
    return f'"{line}"' if line[0] != '"' and any(each in line for each in USUAL_DELIMITERS) else line
