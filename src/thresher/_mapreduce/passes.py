"""The passes over a partition that Jobs and Streaming share."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, Literal

from thresher import _core
from thresher._core import Column
from thresher._lift import Step, StepKind, interpret, run_steps
from thresher._mapreduce.counters import counted
from thresher._mapreduce.groups import Groups, groups_in
from thresher._mapreduce.phases import Pair, Phase
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass, apply_steps
from thresher._records import Chunk, Chunks, columns
from thresher._records.chunks import batches
from thresher._records.report import Report
from thresher._task.isolation import publish_script

Reshape = Callable[[Column], Column]


class MapPass(Pass):
    """A mapper is a per-record step between two hooks, so it is lifted and guarded as an RDD's functions are."""

    def __init__(self, phase: Phase) -> None:
        self._phase = phase

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Iterator[Column]:
        return counted(_pairs(self._mapped(chunks, partition, runtime), "mapper"), runtime.report, "map_output_records")

    def _mapped(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        mapper, init, final = self._phase
        publish_script(mapper or init or final)
        yield (init and init()) or ()
        yield from apply_steps([Step(StepKind.MAPPER, mapper)] if mapper else [], chunks, partition, runtime)
        yield (final and final()) or ()


class ReducePass(Pass):
    """Calls a reducer or a combiner for each run of equal keys, or of keys with an equal `group_key`."""

    def __init__(
        self, phase: Phase, role: Literal["combine", "reduce"], group_key: Callable[[Any], Any] | None = None
    ) -> None:
        self._phase, self._role, self._group_key = phase, role, group_key

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Iterator[Column]:
        report = runtime.report
        publish_script(next(filter(None, self._phase), None))
        given = counted(columns(chunks, pairs=True), report, f"{self._role}_input_records")
        if self._group_key:
            given = map(partial(_regroup, self._group_key, runtime.settings.lift), given)
        groups = Groups(map(groups_in, chain.from_iterable(map(batches, given))))
        # A combiner sees only some of a key's values, so setting those aside would leave a wrong total.
        pairs = self._phase.reduce(groups, runtime.guard if self._role == "reduce" else None)
        yield from counted(_pairs([pairs], f"{self._role}r"), report, f"{self._role}_output_records")
        report.counters[f"{self._role}_input_groups"] += groups.count


def _pairs(chunks: Iterable[Chunk], role: str) -> Iterator[Column]:
    def as_pair(given: Any) -> Pair:
        # Unpacking alone would take "ab", from `return "ab", "cd"`, for the pair ("a", "b").
        if not isinstance(given, tuple | list) or len(given) != 2:
            shown = reprlib.repr(given)
            raise TypeError(f"a {role} must yield (key, value) pairs, or return a list of them, but it gave {shown}")
        return given[0], given[1]

    return columns(chunks, pairs=True, as_pair=as_pair)


def on_column(func: Callable[[Any], Any], lift: bool, keys: Column) -> Column:
    """`func` of each key, on kernels where it lifts. It is outside any guard, as its keys have been accepted."""
    steps = [Step(StepKind.MAP, func)]
    mapped = run_steps(steps, batches(keys), Report()) if lift else iter([interpret(steps, keys)])
    return _core.concat(list(columns(mapped)))


def _regroup(group_key: Callable[[Any], Any], lift: bool, pairs: Column) -> Column:
    keys, values = pairs.children
    return _core.tuples([on_column(group_key, lift, keys), values])


def first(pairs: Column) -> Column:
    return pairs.children[0]


def second(pairs: Column) -> Column:
    return pairs.children[1]


class EachColumn(Pass):
    def __init__(self, reshape: Reshape, counter: str | None = None) -> None:
        self._reshape, self._counter = reshape, counter

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        reshaped = map(self._reshape, columns(chunks))
        return counted(reshaped, runtime.report, self._counter) if self._counter else reshaped


class SetVariables(Pass):
    """Sets environment variables, before the passes that follow it start."""

    def __init__(self, variables: Callable[[], Mapping[str, str]]) -> None:
        self._variables = variables

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        os.environ.update(self._variables())
        return chunks


class Passes(Pass):
    """Several passes as one."""

    def __init__(self, *passes: Pass) -> None:
        self._passes = passes

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        return apply_steps(self._passes, chunks, partition, runtime)
