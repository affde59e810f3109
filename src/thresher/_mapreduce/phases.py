"""Calling a Python mapper, combiner or reducer, with its hooks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeAlias

from thresher._plan.runtime import Guard

Pair: TypeAlias = tuple[Any, Any]
# Users' functions yield pairs, return an iterable of them, or return None.
Emitter: TypeAlias = Callable[..., Iterable[Pair] | None]


class Phase(NamedTuple):
    """`func` runs once per record or key, between one call of `init` and one of `final`. None is the identity."""

    func: Emitter | None
    init: Emitter | None = None
    final: Emitter | None = None

    def reduce(self, groups: Iterable[tuple[Any, Iterable[Any]]], guard: Guard | None = None) -> Iterator[Pair]:
        """Calls `func(key, values)` for each group. A `guard` sets aside the keys on which it fails."""
        func = self.func or _every_value
        if not guard:
            return self.between_hooks(_reduce_each(func, groups))
        values: Iterable[Any] = ()

        def keys() -> Iterator[Any]:
            # The guard sees only the key: the values can be walked once, and may not fit in memory.
            nonlocal values
            for key, values in groups:  # noqa: B007
                yield key

        return self.between_hooks(guard.apply(lambda key: func(key, values) or (), keys()))

    def between_hooks(self, body: Iterable[Pair]) -> Iterator[Pair]:
        def parts() -> Iterator[Iterable[Pair]]:
            yield (self.init and self.init()) or ()
            yield body
            yield (self.final and self.final()) or ()

        return chain.from_iterable(parts())


def _reduce_each(func: Emitter, groups: Iterable[Pair]) -> Iterator[Pair]:
    # The report of a failure shows the variable named `record` in the frame that called the user's function.
    for record, values in groups:
        yield from func(record, values) or ()


def _every_value(key: Any, values: Iterable[Any]) -> Iterator[Pair]:
    return zip(repeat(key), values)
