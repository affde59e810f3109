"""Running users' functions over each partition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from thresher._core import Column
from thresher._lift import Step, Verdict, explain_steps, interpret, run_steps
from thresher._plan.dataset import Dataset
from thresher._plan.operator import Operator, Part
from thresher._plan.runtime import Runtime
from thresher._plan.snapshot import Snapshot
from thresher._records import Chunks, records


class Pass:
    """A step that sees a whole partition, as chunks."""

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        raise NotImplementedError

    def shape(self, sample: Column | None) -> Column | None:
        """An empty column shaped like the output, given one like the input. None where it is unknown."""
        return None


class MapPartition(Pass):
    """Calls `func(partition, records)` once per partition, even an empty one."""

    def __init__(self, func: Callable[[int, Iterator[Any]], Iterable[Any]]) -> None:
        self.func = func

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        yield self.func(partition, records(chunks))


AnyStep: TypeAlias = Step | Pass


def transform(
    parent: Dataset, steps: Sequence[AnyStep], *, name: str = "map", keeps_partitioner: bool = False
) -> Dataset:
    """Takes one snapshot of all the steps now, so they share whatever they captured."""
    return Dataset(name, _Transform(steps), [parent], parent.partitioner if keeps_partitioner else None)


def apply_steps(steps: Sequence[AnyStep], chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
    for run in _runs(steps):
        if isinstance(run, Pass):
            chunks = run.run(chunks, partition, runtime)
        elif runtime.guard:
            for step in run:
                chunks = iter([runtime.guard.apply(partial(_interpret_one, step), records(chunks))])
        elif runtime.settings.lift:
            chunks = run_steps(run, chunks, runtime.report, steps)
        else:
            chunks = iter([interpret(run, records(chunks))])
    return chunks


def _interpret_one(step: Step, record: Any) -> Iterator[Any]:
    return interpret([step], [record])


def _runs(steps: Sequence[AnyStep]) -> Iterator[Pass | list[Step]]:
    """Passes one by one, and adjacent per-record steps together."""
    run: list[Step] = []
    for step in steps:
        if isinstance(step, Pass):
            if run:
                yield run
            run = []
            yield step
        else:
            run.append(step)
    if run:
        yield run


class _Transform(Operator):
    def __init__(self, steps: Sequence[AnyStep]) -> None:
        self._steps = Snapshot(list(steps))

    def compute(self, part: Part) -> Chunks:
        return apply_steps(self._steps.load(), part.inputs[0](), part.index, part.runtime)

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        verdicts: list[Verdict] = []
        shape = shapes[0]
        for run in _runs(self._steps.original):
            if isinstance(run, Pass):
                shape = run.shape(shape)
            else:
                found, shape = explain_steps(run, shape, self._steps.original)
                verdicts += found
        return verdicts, shape
