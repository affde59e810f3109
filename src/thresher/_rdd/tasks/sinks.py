"""What the actions do with a partition, in a worker. Arguments before `chunks` are bound on the driver."""

import functools
import heapq
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from thresher import _core, _records
from thresher._core import Column
from thresher._core.shuffle import sort_order
from thresher._lift import Step, StepKind, lift_reducer, run_steps
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass, apply_steps
from thresher._records import Chunk, Chunks, columns, pickling, records
from thresher._records.report import Report
from thresher._shuffle.folds import Fold, FoldTable
from thresher._task.failures import STOP_ITERATION

_Binary = Callable[[Any, Any], Any]
# From Python 3.12, `sum` makes up for rounding, and so is no plain fold over floats.
_SUMMED_PLAINLY = ("int", "float") if sys.version_info < (3, 12) else ("int",)


def count(chunks: Chunks, runtime: Runtime) -> int:
    return _records.count(chunks)


def collect(chunks: Iterable[Chunk], runtime: Runtime) -> list[bytes]:
    return [pickling.pack(column) for column in columns(chunks)]


def collected(partitions: Iterable[list[bytes]]) -> Iterator[Any]:
    """The records that `collect` sent, on the driver."""
    return chain.from_iterable(pickling.unpack(block).tolist() for blocks in partitions for block in blocks)


def take(limit: int, chunks: Chunks, runtime: Runtime) -> list[bytes]:
    return collect([islice(records(chunks), limit)], runtime)


def for_each_partition(func: Callable[[Iterator[Any]], Any], chunks: Chunks, runtime: Runtime) -> None:
    """A generator function does its work only when it is run to the end."""
    if isinstance(result := func(records(chunks)), Iterable):
        for _ in result:
            pass


def fold_left(func: _Binary, value: Any, items: Iterable[Any]) -> Any:
    try:
        for record in items:
            value = func(value, record)
    except StopIteration as error:
        raise RuntimeError(STOP_ITERATION) from error
    return value


def fold(value: Any, func: _Binary, chunks: Iterable[Chunk], runtime: Runtime) -> Any:
    lifted = lift_reducer(func) if runtime.settings.lift else None
    for chunk in chunks:
        if lifted and isinstance(chunk, Column) and len(chunk) > 1:
            # The first record brings a zero value to the records' own type.
            value, chunk = fold_left(func, value, chunk.slice(0, 1)), chunk.slice(1, len(chunk))
            if folded := _fold_unboxed(lifted, value, chunk):
                value = folded[0]
                continue
        value = fold_left(func, value, chunk)
    return value


def _fold_unboxed(lifted: Fold, value: Any, column: Column) -> Column | None:
    """The result, in a column of one row, as the value of a table's only key. None if there is no kernel for them."""

    def add(table: FoldTable, values: Column) -> bool:
        return table.add(_core.tuples([_core.repeat(0, len(values)), values]))

    table = FoldTable(lifted)
    # The value may be large, so it is left alone until the column is known to suit.
    if add(FoldTable(lifted), column.slice(0, 1)) and add(table, Column([value])) and add(table, column):
        return next(table.drain()).children[1]
    return None


def reduce(func: _Binary, chunks: Chunks, runtime: Runtime) -> list[Any]:
    """The partition's value, or nothing if it is empty."""
    for chunk in chunks:
        items = iter(chunk)
        for first in items:
            rest = chunk.slice(1, len(chunk)) if isinstance(chunk, Column) else items
            return [fold(first, func, chain([rest], chunks), runtime)]
    return []


class Aggregate(Pass):
    """Each partition as the one record that `fold` makes of it."""

    def __init__(self, zero: Any, func: _Binary) -> None:
        self._zero, self._func = zero, func

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        yield [fold(self._zero, self._func, chunks, runtime)]


class Reduce(Pass):
    """Each partition as the one record that `reduce` makes of it, or if it is empty as the records of `otherwise`."""

    def __init__(self, func: _Binary, otherwise: list[Any]) -> None:
        self._func, self._otherwise = func, otherwise

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        yield reduce(self._func, chunks, runtime) or self._otherwise


def total(chunks: Chunks, runtime: Runtime) -> Any:
    """The built-in `sum`."""
    value = 0
    for chunk in chunks:
        if not isinstance(chunk, Column) or chunk.kind not in _SUMMED_PLAINLY:
            return sum(chain(chunk, records(chunks)), value)
        value = fold(value, operator.add, [chunk], runtime)
    return value


def best(
    limit: int, key: Callable[[Any], Any] | None, largest: bool, chunks: Chunks, runtime: Runtime
) -> list[tuple[Any, Any]]:
    """The `limit` largest or smallest records, in order, each after its key. Of equals, the earlier come first.

    Once there are enough, a kernel weeds out of each column the rows that do not beat the worst so far.
    """
    choose = functools.partial(heapq.nlargest if largest else heapq.nsmallest, limit, key=operator.itemgetter(0))
    kept: list[tuple[Any, Any]] = []
    worst: Any = None
    beats_worst = (lambda pair: worst < pair[0]) if largest else (lambda pair: pair[0] < worst)
    contenders = pairs = apply_steps([Step(StepKind.KEY_BY, key or _itself)], chunks, runtime.partition, runtime)
    while (chunk := next(contenders, None)) is not None:
        if not isinstance(chunk, Column):
            # A short run is only set aside, so that many of them do not cost a heap each.
            rest = iter(chunk)
            kept += (first := list(islice(rest, limit)))
            if len(first) == limit:
                kept = choose(chain(kept, rest))
        elif len(chunk) > limit and (order := sort_order(chunk.children[0], largest)):
            kept += chunk.gather(order.slice(0, limit))
        else:
            kept += chunk
        if len(kept) >= 2 * limit:
            kept = choose(kept)
            worst = kept[-1][0]
            if contenders is pairs and runtime.settings.lift:
                contenders = run_steps([Step(StepKind.FILTER, beats_worst)], pairs, Report())
    return choose(kept)


def _itself(record: Any) -> Any:
    return record
