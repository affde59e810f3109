"""Cutting lines into fields, where they need not form a table: each may have any number."""

import csv
from collections.abc import Callable
from functools import partial

from thresher.errors import UsageError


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
