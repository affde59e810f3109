"""What the actions do with a partition, in a worker. Arguments before `chunks` are bound on the driver."""

import functools
import heapq
import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from thresher import _records
from thresher._core import Column
from thresher._lift import Step, StepKind, lift_reducer, run_steps
from thresher._plan.runtime import Runtime
from thresher._plan.transform import apply_steps
from thresher._records import Chunk, Chunks, columns, pickling, records
from thresher._records.report import Report

_Binary = Callable[[Any, Any], Any]
# Reducers that do in C, over a column of numbers, just what the user's function would.
_BUILT_IN: dict[object, _Binary] = {"add": operator.add, "min": min, "max": max}


def count(chunks: Chunks, runtime: Runtime) -> int:
    return _records.count(chunks)


def collect(chunks: Iterable[Chunk], runtime: Runtime) -> list[bytes]:
    return [pickling.pack(column) for column in columns(chunks)]


def collected(partitions: Iterable[list[bytes]]) -> Iterator[Any]:
    """The records that `collect` sent, on the driver."""
    return chain.from_iterable(pickling.unpack(block).tolist() for blocks in partitions for block in blocks)


def take(limit: int, chunks: Chunks, runtime: Runtime) -> list[bytes]:
    return collect([islice(records(chunks), limit)], runtime)


def call(func: Callable[[Iterator[Any]], Any], chunks: Chunks, runtime: Runtime) -> Any:
    return func(records(chunks))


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
        raise RuntimeError("the function raised StopIteration") from error
    return value


def fold(value: Any, func: _Binary, chunks: Iterable[Chunk], runtime: Runtime) -> Any:
    built_in = _BUILT_IN.get(lift_reducer(func)) if runtime.settings.lift else None
    for chunk in chunks:
        if built_in and isinstance(chunk, Column) and chunk.kind in ("int", "float") and type(value) in (int, float):
            value = functools.reduce(built_in, chunk.tolist(), value)
        else:
            value = fold_left(func, value, chunk)
    return value


def reduce(func: _Binary, chunks: Chunks, runtime: Runtime) -> list[Any]:
    """The partition's value, or nothing if it is empty."""
    for chunk in chunks:
        rest = iter(chunk)
        for first in rest:
            return [fold(first, func, chain([rest], chunks), runtime)]
    return []


def extreme(
    choose: Callable[..., Any], key: Callable[[Any], Any] | None, chunks: Chunks, runtime: Runtime
) -> list[Any]:
    """`reduce` for the built-in `min` or `max`."""
    rest = records(chunks)
    return [choose(chain([first], rest), key=key) for first in islice(rest, 1)]


def best(
    limit: int, key: Callable[[Any], Any] | None, largest: bool, chunks: Chunks, runtime: Runtime
) -> list[tuple[Any, Any]]:
    """The `limit` largest or smallest records, in order, each after its key. Of equals, the earlier come first.

    Once there are enough, a kernel weeds out of each column the rows that do not beat the worst so far.
    """
    choose = functools.partial(heapq.nlargest if largest else heapq.nsmallest, limit, key=operator.itemgetter(0))
    kept: list[tuple[Any, Any]] = []
    contenders: list[Step] = []
    for chunk in apply_steps([Step(StepKind.KEY_BY, key or _itself)], chunks, runtime.partition, runtime):
        if not isinstance(chunk, Column):
            kept += choose(chunk)
        elif contenders and runtime.settings.lift:
            kept += records(run_steps(contenders, iter([chunk]), Report()))
        else:
            kept += chunk
        if len(kept) >= 2 * limit:
            kept = choose(kept)
            contenders = [Step(StepKind.FILTER, _beating(kept[-1][0], largest))]
    return choose(kept)


def _itself(record: Any) -> Any:
    return record


def _beating(worst: Any, largest: bool) -> Callable[[Any], Any]:
    return (lambda pair: worst < pair[0]) if largest else (lambda pair: pair[0] < worst)
