"""Bringing equal keys together on disk. Keys need not be sortable, so runs are sorted by hash."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from thresher import _core
from thresher._core import Column, shuffle
from thresher._records.chunks import batches


class Hasher:
    """Makes (hash, row) pairs for a `Sorter`. A row is a tuple whose first field is its key.

    Keys that hold a NaN equal no other, so each gets a hash of its own and they never gather in one segment.
    """

    def __init__(self) -> None:
        self._rows = 0

    def __call__(self, rows: Column) -> Column:
        keys, first = rows.children[0], self._rows
        self._rows += len(rows)
        return _core.tuples([shuffle.spread_nans(shuffle.portable_hashes(keys), keys, first), rows])


def segments(pairs: Iterable[Column], nbytes: int) -> Iterator[Iterator[Column]]:
    """The rows of pairs sorted by hash, cut so that no hash is in two segments.

    A segment is either one column of about `nbytes` at most, or all the rows of one hash, however many.
    """
    for _, pieces in groupby(_numbered_pieces(pairs, nbytes), itemgetter(0)):
        yield (rows for _, rows in pieces)


def _numbered_pieces(pairs: Iterable[Column], nbytes: int) -> Iterator[tuple[int, Column]]:
    segment, open_hash = 0, None
    for column in pairs:
        for batch in batches(column, nbytes):
            hashes, rows = batch.children
            continued = 0 if open_hash is None else bisect_right(hashes, open_hash)
            if continued:
                yield segment, rows.slice(0, continued)
            if continued < len(rows):
                open_hash = hashes[-1]
                opened = bisect_left(hashes, open_hash)
                if continued < opened:
                    yield segment + 1, rows.slice(continued, opened)
                segment += 2
                yield segment, rows.slice(opened, len(rows))
