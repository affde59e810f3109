"""The values of one key."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any, Generic, Protocol, TypeVar

from thresher._core import shuffle
from thresher._records.chunks import Chunk, batches, columns

T_co = TypeVar("T_co", covariant=True)


class _Values(Protocol[T_co]):
    def __iter__(self) -> Iterator[T_co]: ...
    def __len__(self) -> int: ...


class ResultIterable(Iterable[T_co], Generic[T_co]):
    """A group: it has a `len` and can be walked any number of times, even when it is larger than memory."""

    __slots__ = ("_values",)
    __module__ = "thresher"  # the name that pickle files store

    def __init__(self, data: _Values[T_co]) -> None:
        self._values = data

    def __iter__(self) -> Iterator[T_co]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    @property
    def data(self) -> list[T_co]:
        """All the values, in memory."""
        if not isinstance(self._values, list):
            self._values = list(self._values)
        return self._values

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultIterable, (list(self._values),)


def adjacent_groups(chunks: Iterable[Chunk]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Each run of pairs with equal keys, as the key and its values. Values are lazy, and last until the next key."""
    for key, pieces in groupby(_pieces(chunks), itemgetter(0)):
        yield key, chain.from_iterable(map(itemgetter(1), pieces))


def _pieces(chunks: Iterable[Chunk]) -> Iterator[tuple[Any, list[Any]]]:
    for pairs in chain.from_iterable(map(batches, columns(chunks, pairs=True))):
        keys, column = pairs.children
        values = column.tolist()
        if (starts := shuffle.run_starts(keys)) is None:
            yield from zip(keys, ([value] for value in values), strict=True)
        else:
            for key, (start, stop) in zip(keys.gather(starts), pairwise([*starts, len(values)]), strict=True):
                yield key, values[start:stop]
