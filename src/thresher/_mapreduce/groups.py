"""Sorted pairs as a reducer sees them: each key with an iterator of its values, however many it has."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any, TypeAlias

from thresher._core import Column, shuffle

Group: TypeAlias = tuple[Any, Iterator[Any]]


def groups_in(pairs: Column) -> list[Group]:
    """The runs of equal keys in one batch."""
    keys, column = pairs.children
    if (starts := shuffle.run_starts(keys)) is None:
        return [(key, iter([value for _, value in run])) for key, run in groupby(pairs, itemgetter(0))]
    values, bounds = column.tolist(), starts.tolist()
    runs = map(values.__getitem__, map(slice, bounds, [*bounds[1:], None]))
    return list(zip(keys.gather(starts).tolist(), map(iter, runs), strict=True))


class Groups:
    """Joins up the groups that span batches, holding two batches at a time. It can be walked once.

    Later batches are read while the user's function runs, so a failure to read one is raised inside it. If the
    function or a guard swallowed that, the input would seem to have ended. So it is raised again.
    """

    def __init__(self, batches: Iterable[list[Group]]) -> None:
        self.count = 0
        # Keys are compared ahead of time, as the user's function may change the one that it is given.
        self._batches = (
            (groups, bool(following) and _equal(groups[-1][0], following[0][0]))
            for groups, following in pairwise(chain(batches, [[]]))
        )
        self._waiting: list[Group] = []  # of the current batch
        self._goes_on = False  # whether the last of them continues in the next batch
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[Group]:
        return chain.from_iterable(self._stretches())

    def _advance(self) -> bool:
        self._waiting, self._goes_on = next(self._batches, ([], False))
        return bool(self._waiting)

    def _stretches(self) -> Iterator[list[Group]]:
        while self._waiting or self._advance():
            groups, self._waiting = self._waiting, []
            self.count += len(groups)
            if not self._goes_on:
                yield groups
                continue
            key, values = groups[-1]
            rest = self._continuations()
            yield [*groups[:-1], (key, chain(values, chain.from_iterable(rest)))]
            for _ in rest:  # whatever the function left unread
                pass
            if self._failure:
                raise self._failure

    def _continuations(self) -> Iterator[Iterator[Any]]:
        while self._goes_on and not self._waiting:
            try:
                self._advance()
            except BaseException as failure:
                self._failure = failure
                raise
            yield self._waiting[0][1]
            self._waiting = self._waiting[1:]


def _equal(a: Any, b: Any) -> bool:
    return a is b or bool(a == b)
