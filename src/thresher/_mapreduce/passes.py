"""The passes over a partition that Jobs and Streaming share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Literal

from thresher import _core
from thresher._core import Column
from thresher._mapreduce.counters import counted
from thresher._mapreduce.phases import Phase
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass, apply_steps
from thresher._records import Chunks, columns, records
from thresher._records.groups import adjacent_groups

Reshape = Callable[[Column], Column]


class MapPass(Pass):
    def __init__(self, phase: Phase) -> None:
        self._phase = phase

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Iterator[Column]:
        if any(self._phase):
            chunks = iter([self._phase.map(records(chunks), runtime.guard)])
        return counted(columns(chunks, pairs=True), runtime.report, "map_output_records")


class ReducePass(Pass):
    """Calls a reducer or a combiner for each run of equal keys, or of keys with an equal `group_key`."""

    def __init__(
        self, phase: Phase, role: Literal["combine", "reduce"], group_key: Callable[[Any], Any] | None = None
    ) -> None:
        self._phase, self._role, self._group_key = phase, role, group_key

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Iterator[Column]:
        report = runtime.report
        batches = counted(columns(chunks, pairs=True), report, f"{self._role}_input_records")
        if self._group_key:
            batches = map(partial(_regroup, self._group_key), batches)
        groups = _Groups(batches)
        # A combiner sees only some of a key's values, so setting those aside would leave a wrong total.
        pairs = self._phase.reduce(groups, runtime.guard if self._role == "reduce" else None)
        yield from counted(columns([pairs], pairs=True), report, f"{self._role}_output_records")
        report.counters[f"{self._role}_input_groups"] += groups.count


def _regroup(group_key: Callable[[Any], Any], pairs: Column) -> Column:
    keys, values = pairs.children
    return _core.tuples([Column(map(group_key, keys)), values])


class _Groups:
    """Values are read while the user's function runs, so a failure to read them is raised inside it.

    If the function or a guard swallowed that, the input would seem to have ended. So it is raised again.
    """

    def __init__(self, batches: Iterable[Column]) -> None:
        self.count = 0
        self._batches = batches
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[tuple[Any, Iterable[Any]]]:
        for group in adjacent_groups(self._watched()):
            self.count += 1
            yield group
        if self._failure:
            raise self._failure

    def _watched(self) -> Iterator[Column]:
        try:
            yield from self._batches
        except Exception as error:
            self._failure = error
            raise


class EachColumn(Pass):
    def __init__(self, reshape: Reshape, counter: str | None = None) -> None:
        self._reshape, self._counter = reshape, counter

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        reshaped = map(self._reshape, columns(chunks))
        return counted(reshaped, runtime.report, self._counter) if self._counter else reshaped


class Passes(Pass):
    """Several passes as one."""

    def __init__(self, *passes: Pass) -> None:
        self._passes = passes

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        return apply_steps(self._passes, chunks, partition, runtime)
