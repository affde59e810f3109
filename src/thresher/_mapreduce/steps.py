"""The steps of a `Job`, and what running them gives."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from thresher._mapreduce.counters import Counters
from thresher._mapreduce.phases import Emitter, Pair, Phase
from thresher.errors import UsageError


class Step:
    """One round of map, shuffle and reduce. The arguments mean what the methods of `Job` of the same names do.

    A step with only a mapper and its hooks, or with `reducers=0`, has no shuffle. By default it has as many
    reducers as the job.
    """

    def __init__(
        self,
        *,
        mapper: Emitter | None = None,
        mapper_init: Emitter | None = None,
        mapper_final: Emitter | None = None,
        combiner: Emitter | None = None,
        combiner_init: Emitter | None = None,
        combiner_final: Emitter | None = None,
        reducer: Emitter | None = None,
        reducer_init: Emitter | None = None,
        reducer_final: Emitter | None = None,
        partitioner: Callable[[Any, int], int] | None = None,
        group_key: Callable[[Any], Any] | None = None,
        reducers: int | None = None,
    ) -> None:
        self._map = Phase(mapper, mapper_init, mapper_final)
        self._combine = Phase(combiner, combiner_init, combiner_final)
        self._reduce = Phase(reducer, reducer_init, reducer_final)
        self._partitioner, self._group_key, self._reducers = partitioner, group_key, reducers
        if reducers is not None and operator.index(reducers) < 0:
            raise UsageError(f"a step cannot have {reducers} reducers")

    def _resolve(self, job_reducers: int) -> "ResolvedStep":
        shuffles = any((*self._combine, *self._reduce, self._partitioner, self._group_key))
        reducers = self._reducers if self._reducers is not None else job_reducers if shuffles else 0
        return ResolvedStep(self._map, self._combine, self._reduce, self._partitioner, self._group_key, reducers)


class ResolvedStep(NamedTuple):
    """A step with its number of reducers settled."""

    map: Phase
    combine: Phase
    reduce: Phase
    partitioner: Callable[[Any, int], int] | None
    group_key: Callable[[Any], Any] | None
    reducers: int


class Result(NamedTuple):
    pairs: list[Pair]  # the last step's, part by part; empty if they went to an output folder
    counters: Counters  # {group: {name: amount}}


def resolve(given: Iterable[Step], reducers: int, job_name: str) -> list[ResolvedStep]:
    steps = list(given)
    if not steps or not all(isinstance(step, Step) for step in steps):
        raise UsageError(f"{job_name}.steps() must give one or more `thresher.Step` objects")
    return [step._resolve(reducers) for step in steps]
