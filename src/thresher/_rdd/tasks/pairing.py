"""What `zip` and `cartesian` do in a worker."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from thresher import _core
from thresher._core import Column
from thresher._lift import Verdict
from thresher._plan.operator import Operator, Part
from thresher._records import Chunks, columns
from thresher._records.chunks import BATCH_ROWS, batches
from thresher._records.pickling import CodePickler

# What PySpark's growing batches stop at, once pickled.
_GROWN_BYTES = 1 << 16
_LARGEST_BLOCK_BYTES = 4 << 20


class _Pairing(Operator):
    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        left, right = shapes
        return [], None if left is None or right is None else _core.tuples([left, right])


class Zip(_Pairing):
    def compute(self, part: Part) -> Chunks:
        lefts, rights = (columns(compute()) for compute in part.inputs)
        left, right = next(lefts, None), next(rights, None)
        while left and right:
            rows = min(len(left), len(right))
            yield _core.tuples([left.slice(0, rows), right.slice(0, rows)])
            left = left.slice(rows, len(left)) or next(lefts, None)
            right = right.slice(rows, len(right)) or next(rights, None)
        if left or right:
            longer = "first" if left else "second"
            raise ValueError(
                f"zip needs partitions of equal lengths, but partition {part.index} of the {longer} RDD is longer"
            )


class Cartesian(_Pairing):
    """A block nested loop: the right partition is computed again for each block of the left, and never held.

    The blocks decide the order of the pairs, so they are PySpark's batches, of the sizes in `Lineage._batch_size`.
    """

    def __init__(self, left_size: int | None, right_size: int | None) -> None:
        self._left_size, self._right_size = left_size, right_size

    def compute(self, part: Part) -> Chunks:
        lefts, rights = part.inputs
        # Blocks of one record would be slow. Larger ones give the same order, walked with that side outermost.
        if self._left_size == 1:
            for left in columns(lefts()):
                for right in _blocks(rights(), BATCH_ROWS):
                    yield from _product(left, right)
            return
        for left in _blocks(lefts(), self._left_size):
            if self._right_size == 1:
                for right in columns(rights()):
                    yield from (_core.tuples(pairs.children[::-1]) for pairs in _product(right, left))
            else:
                for right in _blocks(rights(), self._right_size):
                    yield from _product(left, right)


def _blocks(chunks: Chunks, size: int | None) -> Iterator[Column]:
    """Columns of `size` rows. With no size, the first has one row, and they double until they are large."""
    growing, size = size is None, size or 1
    pieces: list[Column] = []
    rows = 0
    for column in columns(chunks):
        while column:
            pieces.append(column.slice(0, min(size - rows, len(column))))
            rows, column = rows + len(pieces[-1]), column.slice(len(pieces[-1]), len(column))
            if rows == size or (not column and sum(piece.nbytes for piece in pieces) > _LARGEST_BLOCK_BYTES):
                yield (block := _core.concat(pieces))
                pieces, rows = [], 0
                growing = growing and len(CodePickler.dumps(block.tolist())) < _GROWN_BYTES
                size *= 1 + growing
    if pieces:
        yield _core.concat(pieces)


def _product(left: Column, right: Column) -> Iterator[Column]:
    rows = max(1, min(len(left), BATCH_ROWS // len(right)))
    outer, inner = divmods(max(BATCH_ROWS, len(right)), len(right))
    for start in range(0, len(left), rows):
        some = left.slice(start, min(start + rows, len(left)))
        size = len(some) * len(right)
        yield from batches(_core.tuples([some.gather(outer.slice(0, size)), right.gather(inner.slice(0, size))]))


@lru_cache(maxsize=32)
def divmods(size: int, divisor: int) -> tuple[Column, Column]:
    return Column(i // divisor for i in range(size)), Column(i % divisor for i in range(size))
