"""The values of one key."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, Protocol, TypeVar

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
