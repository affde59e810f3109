"""Columns from and to the buffers of Arrow arrays. Offsets are 64 bits wide, and `start` is an array's `offset`.

Each function that reads a buffer raises ValueError if it is too short or malformed.
"""

from typing import Literal

from typing_extensions import Buffer

from thresher._core import Column

def numbers(kind: Literal["int", "float"], data: Buffer, start: int, count: int, /) -> Column: ...
def widened(data: Buffer, start: int, count: int, /) -> bytes:
    """Ints of 32 bits as ints of 64."""

def bits(data: Buffer, start: int, count: int, /) -> Column: ...
def texts(kind: Literal["str", "bytes"], offsets: Buffer, data: Buffer, start: int, count: int, /) -> Column: ...
def lists(offsets: Buffer, items: Column, start: int, count: int, /) -> Column: ...
def decimals(data: Buffer, start: int, count: int, exponent: int, /) -> Column: ...
def buffers(column: Column, /) -> list[bytes]:
    """The data of numbers, the bits of bools or optionals, the offsets and data of text, or the offsets of lists."""

def items(lists: Column, /) -> Column:
    """What the offsets of `buffers(lists)` point into."""

def decimal_buffer(decimals: Column, exponent: int, /) -> bytes | None:
    """The 128-bit coefficients at one exponent. None if a value would lose a digit, or have more than 38."""
