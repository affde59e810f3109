"""Computing a task's partitions, in a worker."""

import pickle
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from thresher._plan.operator import Operator, Part
from thresher._plan.runtime import Runtime
from thresher._plan.snapshot import Snapshot
from thresher._plan.stages import Recipe
from thresher._records import Chunks
from thresher._shuffle.fetch import FetchFailed
from thresher._shuffle.outputs import Selection
from thresher._shuffle.reading import Reader
from thresher.errors import ThresherError


class Computation:
    """What the partitions of one attempt share. None of it is the user's: each loads its own copy of any state."""

    def __init__(self, program: bytes, selections: Mapping[int, Sequence[Selection]]) -> None:
        """`selections` are by the id of the stage that stores them."""
        self.sink: Snapshot[Any]
        self._pickled, self.sink, has_many = pickle.loads(program)
        self._answers: dict[object, Any] | None = {} if has_many else None
        self._operators: dict[int, Operator] = {}
        self._readers = {stage: Reader(selected) for stage, selected in selections.items()}

    def chunks(self, recipe: Recipe, runtime: Runtime) -> Chunks:
        """The records of the runtime's partition, which is one of the recipe's."""
        runtime.code.answers = self._answers
        runtime.report.progress.inputs = sum(not node.inputs for node in recipe.nodes)
        return self._compute(recipe, len(recipe.nodes) - 1, runtime)

    def _compute(self, recipe: Recipe, position: int, runtime: Runtime) -> Chunks:
        number, start, splits, earlier, stored = recipe.nodes[position]
        offset = runtime.partition - recipe.partitions.start
        split = self._readers[stored] if stored is not None else splits[offset] if splits else None
        inputs = [partial(self._compute, recipe, each, runtime) for each in earlier]
        if number not in self._operators:
            self._operators[number] = pickle.loads(self._pickled[number])
        try:
            chunks = self._operators[number].compute(Part(start + offset, split, inputs, runtime))
            yield from chunks if inputs else runtime.report.progress.follow(chunks)
        except (FetchFailed, ThresherError, OSError) as error:
            runtime.raised.append(error)
            raise
