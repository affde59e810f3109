"""Cutting lines into fields, where they need not form a table: each may have any number."""

import csv
from collections.abc import Callable, Sequence
from functools import partial

from thresher.errors import InputError, UsageError

_USUAL_DELIMITERS = "\t,;|"


def field_splitter(delimiter: str | None, sample: Sequence[str]) -> Callable[[str], list[str]]:
    """A space stands for any run of blanks, and None for whichever delimiter the `sample` of lines has.

    Quotes are honoured, except between blanks and TABs, where they are usually just text.
    """
    delimiter = delimiter or _guess_delimiter(sample)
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


def _guess_delimiter(sample: Sequence[str]) -> str:
    """The one on most lines, outside quotes. A TAB wins a tie, as it is seldom part of the text."""
    unquoted = ["".join(line.split('"')[::2]) for line in sample]
    lines_with = {each: sum(each in line for line in unquoted) for each in _USUAL_DELIMITERS}
    lines_with["\t"] = sum("\t" in line for line in sample)
    if not (most := max(lines_with.values())):
        return " "
    best = [each for each, lines in lines_with.items() if lines == most]
    if len(best) > 1 and best[0] != "\t":
        raise InputError(f"fields may be separated by {best[0]!r} or by {best[1]!r}; choose with --delimiter")
    return best[0]
