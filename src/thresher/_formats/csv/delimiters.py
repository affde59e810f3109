"""Which character separates the fields of a file."""

import re
from collections import Counter
from collections.abc import Sequence

from thresher.errors import UsageError

USUAL_DELIMITERS = "\t,;|"

# A field in quotes, whichever the delimiter is. A sample may end within one.
_QUOTED = re.compile(r'(?<![^\t,;|\n]) *"(?:[^"]|"")*+(?:"(?= *(?:[\t,;|\n]|\Z))|\Z)')


def check_delimiter(delimiter: str) -> str:
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter.lower(), delimiter)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise UsageError(f"a delimiter is one ASCII character other than a quote or line end, not {delimiter!r}")
    return delimiter


def outside_quotes(lines: Sequence[str]) -> list[str]:
    """The rows that are not blank, with nothing left of a quoted field, line breaks included, but one quote."""
    text = "\n".join(lines)
    text = _QUOTED.sub(lambda field: field[0][: field[0].index('"') + 1], text) if '"' in text else text
    return [row for row in text.split("\n") if row.strip(USUAL_DELIMITERS + " ")]


def fitting_delimiters(
    rows: Sequence[str], least_share: float, *, is_table: bool = True, among: str = USUAL_DELIMITERS
) -> list[str]:
    """The delimiter that fits the largest share of the rows, or several if they cannot be told apart.

    One fits the rows that have it, and in a table only those that have it equally often. It has to fit `least_share`
    of them, unless a table's first row has it. Pass the rows through `outside_quotes` if quotes count.
    """
    fits = {}
    for delimiter in among:
        counts = Counter(count if is_table else 1 for row in rows if (count := row.count(delimiter)))
        if counts and ((is_table and delimiter in rows[0]) or max(counts.values()) >= least_share * len(rows)):
            fits[delimiter] = max(counts.values())
    best = [delimiter for delimiter in fits if fits[delimiter] == max(fits.values())]
    # A TAB in every row is no accident, and a bar is more often part of a value than the others are.
    return ["\t"] if "\t" in best else [delimiter for delimiter in best if delimiter != "|"] or best


def is_spaced(rows: Sequence[str], delimiter: str) -> bool:
    """Whether a space follows a comma or semicolon in several rows, and text follows it at once in none."""
    is_tight = delimiter not in ",;" or re.search(f'{delimiter}[^ \n"{delimiter}]', "\n".join(rows))
    return not is_tight and sum(f"{delimiter} " in row for row in rows) > 1
