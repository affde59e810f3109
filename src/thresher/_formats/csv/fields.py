"""Cutting lines into fields, where they need not form a table: each may have any number."""

import csv
from collections.abc import Callable, Sequence
from functools import partial

from thresher._formats.csv.cells import USUAL_DELIMITERS
from thresher.errors import InputError, UsageError


def field_splitter(delimiter: str) -> Callable[[str], list[str]]:
    """A space stands for any run of blanks. Quotes are honoured, except between blanks and TABs."""
    if len(delimiter) != 1:
        raise UsageError(f"a delimiter is one character, not {delimiter!r}")
    if delimiter == " ":
        return str.split
    if delimiter == "\t":
        return lambda line: line.split("\t")
    return partial(_split_quoted, delimiter)


def _split_quoted(delimiter: str, line: str) -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(f"the quotes in the line {line[:80]!r} do not pair up: {error}") from None


def guess_delimiter(sample: Sequence[str], share: float = 0) -> str:
    """The one on most lines, outside quotes, or a space if none is on more than a `share` of them.

    A TAB wins a tie, as it is seldom part of the text.
    """
    unquoted = ["".join(line.split('"')[::2]) for line in sample]
    lines_with = {each: sum(each in line for line in unquoted) for each in USUAL_DELIMITERS}
    lines_with["\t"] = sum("\t" in line for line in sample)
    if (most := max(lines_with.values())) <= share * len(sample):
        return " "
    best = [each for each, lines in lines_with.items() if lines == most]
    if len(best) > 1 and best[0] != "\t":
        raise InputError(f"fields may be separated by {best[0]!r} or by {best[1]!r}; choose with --delimiter")
    return best[0]
