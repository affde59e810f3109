"""Cutting lines into fields, where they need not form a table: each may have any number."""

import csv
import re
from collections.abc import Callable, Mapping
from functools import partial

from thresher._formats.csv.delimiters import USUAL_DELIMITERS
from thresher.errors import InputError, UsageError

NUMBER_COMMA = "0"
_QUOTED = re.compile('"[^"]*"')
_PLAIN_COMMA = re.compile(r"^,|[^0-9],|,[^0-9]|,$|,[0-9]{1,2},|,[0-9]{4,},|,[0-9]{3},[0-9]{1,2}($|[^0-9])")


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


def separators_in(line: str) -> str:
    """What could separate the line's fields: the usual delimiters outside quotes, and a space.

    A comma that could be part of a number, as in 1,234 or 3,5, is given as `NUMBER_COMMA`.
    """
    bare = _QUOTED.sub("x", line) if '"' in line else line
    comma = "" if "," not in bare else "," if _PLAIN_COMMA.search(bare) else NUMBER_COMMA
    return "\t" * ("\t" in line) + comma + ";" * (";" in bare) + "|" * ("|" in bare) + " " * (" " in bare.strip())


def choose_delimiter(lines: Mapping[str, int], *, ragged: bool, needs_several: bool = True) -> str:
    """Given how many lines have each result of `separators_in`. Where two readings fit, it raises.

    `ragged` lines are expected to differ in their number of fields. With `needs_several`, a reading that gives every
    line one field is no rival to another.
    """
    marked = {found: count for found, count in lines.items() if found.strip(" ")}
    only_blanks, all_have_blanks = lines.get(" ", 0), all(" " in found for found in marked)
    if not marked:
        return " "
    on_all = [each for each in USUAL_DELIMITERS if all(each in found.replace(NUMBER_COMMA, ",") for found in marked)]
    if "\t" in on_all and not only_blanks > sum(marked.values()):
        return "\t"  # it is seldom part of the text
    if only_blanks >= sum(marked.values()) and all_have_blanks and not ragged:
        return " "  # a comma in a few lines of a log does not make it CSV
    if len(on_all) != 1:
        present = [each for each in USUAL_DELIMITERS if each in "".join(marked).replace(NUMBER_COMMA, ",")]
        raise _ambiguous(*(on_all or present)[:2])
    if on_all == [","] and not any("," in found for found in marked) and (all_have_blanks or not needs_several):
        raise InputError(
            "the commas may separate fields or be part of numbers, as in 1,234; choose with --delimiter , "
            "or --delimiter space"
        )
    if only_blanks > sum(marked.values()) or (only_blanks and all_have_blanks and not ragged):
        raise _ambiguous(on_all[0], " ")
    return on_all[0]


def _ambiguous(first: str, second: str) -> InputError:
    return InputError(f"fields may be separated by {first!r} or by {second!r}; choose with --delimiter")
