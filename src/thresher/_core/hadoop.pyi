"""Hadoop's rules for keys and values, over columns of str or bytes. See `native/hadoop`."""

from collections.abc import Sequence
from typing import TypeAlias

from thresher._core import Column

# Start field, start character, end field, end character, numeric, reverse.
_Range: TypeAlias = tuple[int, int, int, int, bool, bool]

def cut_pairs(lines: Column, separator: bytes, fields: int, /) -> Column:
    """Each bytes line cut at separator number `fields`, without copying. A line with fewer is all key."""

def join_lines(fields: Sequence[Column], separator: bytes, /) -> bytes:
    """For each row, its str, bytes or int fields with `separator` between them, then LF."""

def decimal_texts(numbers: Column, /) -> Column:
    """Ints as bytes."""

def count_changes(keys: Column, /) -> int:
    """How many keys differ from the one before."""

def text_hashes(keys: Column, /) -> Column:
    """`Text.hashCode`, without its sign bit."""

def key_field_hashes(keys: Column, separator: bytes, ranges: Sequence[_Range], /) -> Column:
    """The hash of `KeyFieldBasedPartitioner`, without its sign bit."""

def sort_keys(keys: Column, separator: bytes, ranges: Sequence[_Range], /) -> Column:
    """Bytes that sort as `KeyFieldBasedComparator` sorts the keys, and are equal where it finds a tie."""

def remainders(hashes: Column, divisor: int, /) -> Column:
    """Of ints that are not negative."""
