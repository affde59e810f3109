"""A partition flows through a task as chunks, each a column or a lazy run of Python records."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

from thresher import _core
from thresher._core import Column

# A chunk that is not a column is read once, to its end, before the next chunk is asked for.
Chunk: TypeAlias = Column | Iterable[Any]
Chunks: TypeAlias = Iterator[Chunk]

# Large enough to hide the cost of a call from Python, small enough to stay in the processor's cache.
BATCH_ROWS = 8192
BATCH_BYTES = 256 << 10


def records(chunks: Iterable[Chunk]) -> Iterator[Any]:
    """Python objects, one at a time."""
    return chain.from_iterable(chunks)


def _unpack(record: Any) -> tuple[Any, Any]:
    key, value = record
    return key, value


def columns(
    chunks: Iterable[Chunk], *, pairs: bool = False, as_pair: Callable[[Any], tuple[Any, Any]] = _unpack
) -> Iterator[Column]:
    """Non-empty columns. With `pairs`, tuple columns of key and value; `as_pair` converts or refuses odd records."""
    for chunk in chunks:
        if isinstance(chunk, Column) and (column := _core.as_pairs(chunk) if pairs else chunk) is not None:
            if column:
                yield column
        else:
            source = iter(chunk)
            while column := _core.pull(source, BATCH_ROWS, BATCH_BYTES, as_pair if pairs else None):
                yield column


def batches(column: Column, nbytes: int = BATCH_BYTES) -> Iterator[Column]:
    """A long column in slices of about `nbytes`."""
    while column:
        rows = _core.fitting(column, nbytes)
        yield column.slice(0, rows)
        column = column.slice(rows, len(column))


def count(chunks: Iterable[Chunk]) -> int:
    return sum(len(chunk) if isinstance(chunk, Column) else sum(1 for _ in chunk) for chunk in chunks)
