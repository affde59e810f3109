"""Datasets from the driver's own collections, sliced exactly as PySpark slices them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from thresher import _core
from thresher._core import Column
from thresher._lift import Verdict
from thresher._plan.dataset import Source
from thresher._plan.operator import Operator, Part
from thresher._records import Chunks, pickling
from thresher._records.chunks import BATCH_ROWS, batches

# A larger slice goes through a file, so that the plan and each task's message stay small.
_INLINE_BYTES = 16 << 10
# A slice is stored and read in pieces of about this size, so that no process holds a copy of all of it.
_PIECE_BYTES = 8 << 20
_INT64 = range(-(2**62), 2**62)


class _Numbers(Operator):
    def compute(self, part: Part) -> Chunks:
        numbers: range = part.split
        if not all(bound in _INT64 for bound in (numbers.start, numbers.stop, numbers.step)):
            yield numbers
            return
        part.runtime.report.progress.expect(len(numbers))
        while batch := numbers[:BATCH_ROWS]:
            yield _core.arange(batch.start, len(batch), batch.step)
            numbers = numbers[BATCH_ROWS:]

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        return [], _core.arange(0, 0)


class _Slices(Operator):
    def __init__(self, shape: bytes | None) -> None:
        self._shape = shape

    def compute(self, part: Part) -> Chunks:
        for number, piece in enumerate(part.split):
            column = pickling.unpack(piece if isinstance(piece, bytes) else piece.read())
            if not number:  # the others are about as long
                part.runtime.report.progress.expect(len(column) * len(part.split))
            yield from batches(column)
            del column

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        return [], None if self._shape is None else pickling.unpack(self._shape)


def empty() -> Source:
    return Source("emptyRDD", _Slices(None), list)


def from_range(numbers: range, partitions: int) -> Source:
    size = len(numbers)
    cuts = [*(int(i * size / partitions) for i in range(partitions)), size]
    return Source("parallelize", _Numbers(), lambda: [numbers[start:stop] for start, stop in pairwise(cuts)])


def from_collection(items: list[Any], partitions: int, batch: int, share: Callable[[bytes], Any]) -> Source:
    """Copies the items now. PySpark cuts them into batches and shares those out, so partitions differ by a batch."""
    count = -(-len(items) // batch)
    splits, shape = [], None
    for start, stop in pairwise(i * count // partitions * batch for i in range(partitions + 1)):
        rest, pieces = iter(items[start:stop]), []
        while column := _core.pull(rest, stop - start, _PIECE_BYTES):
            block = pickling.pack(column)
            pieces.append(block if len(block) <= _INLINE_BYTES else share(block))
            shape = shape or _core.encode(column.slice(0, 0))
        splits.append(pieces)
    return Source("parallelize", _Slices(shape), splits.copy)
