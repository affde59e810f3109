"""The stages that the scheduler knows by id, and those that the program can still ask for."""

import weakref
from collections.abc import Callable, Iterable
from typing import Any

from thresher._plan.dataset import Dataset
from thresher._plan.stages import Recipe, Stage, frontier
from thresher._scheduler import Inputs


class Catalog:
    """The scheduler's `Plans`. It keeps no stage alive: a running job does, or a dataset that can reach it."""

    def __init__(self, on_collected: Callable[[int], None], on_released: Callable[[], None]) -> None:
        """The callbacks run wherever the garbage collector does: for a stage, and for a handle given to `keep`."""
        self._stages: dict[int, weakref.ref[Stage]] = {}
        self._parents: dict[int, list[int]] = {}
        self._handles: dict[int, tuple[weakref.ref[object], Dataset]] = {}
        self._kept: set[int] | None = None
        self._on_collected = on_collected
        self._on_released = on_released

    def __getitem__(self, stage: int) -> Stage:
        found = self._stages[stage]()
        assert found is not None
        return found

    def add(self, stage: Stage) -> int:
        if (number := stage.id) not in self._stages:
            self._stages[number] = weakref.ref(stage, lambda _: self._on_collected(number))
        return number

    def remove(self, stage: int) -> None:
        del self._stages[stage]
        self._parents.pop(stage, None)

    def partitions(self, stage: int) -> int:
        return self[stage].num_partitions

    def parents(self, stage: int) -> Iterable[int]:
        if stage not in self._parents:
            if stage not in self._stages or not (found := self._stages[stage]()):
                return ()
            self._parents[stage] = [self.add(parent) for parent in found.parents]
        return self._parents[stage]

    def inputs(self, stage: int, partition: int) -> Inputs:
        self.parents(stage)
        recipe = self[stage].recipe(partition)
        reads = recipe.reads.values()
        return Inputs(
            [parent for parent, _ in reads if self[parent].shuffled],
            [(parent, index) for parent, index in reads if not self[parent].shuffled],
            recipe.hosts or (),
            sum(split.length for split in _file_splits(recipe)),
        )

    def name_task(self, stage: int, partition: int) -> str:
        found = self[stage]
        return f"task {partition} of stage {stage} ({found.name} at {site_of(found)})"

    def name_input(self, stage: int, partition: int) -> str:
        """The files that the task reads, if any."""
        splits = _file_splits(self[stage].recipe(partition))
        return "".join(map(str, splits[:1])) + " and others" * (len(splits) > 1)

    def keep(self, handle: object, dataset: Dataset) -> None:
        """Any thread may call it. A second call for the same handle replaces the first."""
        key = id(handle)

        def release(_: object) -> None:
            self._handles.pop(key, None)
            self._on_released()

        self._handles[key] = weakref.ref(handle, release), dataset

    def plans_changed(self) -> None:
        self._kept = None

    def kept(self) -> set[int]:
        """The stages that a job on a live handle would read first."""
        if self._kept is None:
            datasets = {dataset for _, dataset in self._handles.copy().values()}
            self._kept = {self.add(stage) for dataset in datasets for stage in frontier(dataset)}
        return self._kept


def site_of(stage: Stage) -> str:
    return (stage.shuffled or stage.dataset).site


def _file_splits(recipe: Recipe) -> list[Any]:
    """A node's split may be a group of them, or no part of a file at all."""
    splits = (split for node in recipe.nodes for split in getattr(node.split, "splits", [node.split]))
    return [split for split in splits if hasattr(split, "length")]
