"""Stages: the datasets that one task computes in a single pass.

A stage ends where records are stored, at a shuffle or a cached dataset, or at a job's result. So a cached
partition is a task's output like any other, and is lost, found and rebuilt by the same scheduling.
"""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, NamedTuple

from thresher import _core
from thresher._plan.dataset import Dataset, parents_first
from thresher._plan.operator import Operator, Part
from thresher._plan.runtime import Runtime
from thresher._plan.snapshot import Snapshot
from thresher._plan.stored import ReadCache, Shuffled, write_cache
from thresher._records import Chunks
from thresher._shuffle.fetch import FetchFailed
from thresher._shuffle.outputs import Selection
from thresher.errors import ThresherError, UsageError

# Consumes a task's records and gives the task's result. For a stage that stores them, that is a `Stored`.
Sink = Callable[[Chunks, Runtime], Any]
# Is entered before any of a task's code is unpickled, and left after its sink has returned.
Scope = Callable[[Runtime], AbstractContextManager[object]]

_MAX_POOL_BYTES = 256 << 20
# The driver keeps about a kilobyte for each task.
_MAX_PARTITIONS = 10_000_000
_ids = itertools.count()


def check_partition_limit(count: int) -> int:
    if count > _MAX_PARTITIONS:
        raise UsageError(f"{count:,} partitions are too many; the limit is {_MAX_PARTITIONS:,}")
    return count


class Streamed(NamedTuple):
    """A sink's result that is too large to hold. The job's caller gets a list of the blocks."""

    blocks: Iterator[bytes]


class _Node(NamedTuple):
    """How to compute one partition of one of the stage's datasets."""

    operator: int
    partition: int
    split: Any
    inputs: tuple[int, ...]


class Recipe(NamedTuple):
    """One task's share of a stage. Nodes refer to earlier nodes by position, and the last is the task's own."""

    nodes: list[_Node]
    # For each node that reads stored records: the id of the stage that stores them, and the partition to read.
    reads: dict[int, tuple[int, int]]

    @property
    def hosts(self) -> list[str]:
        return [host for node in self.nodes for host in getattr(node.split, "hosts", ())]


class Stage:
    """Fixed once planned. It holds the datasets that it computes, so its lineage lives as long as it does."""

    def __init__(self, dataset: Dataset, sink: Sink, name: str, *, shuffled: Shuffled | None = None) -> None:
        """Use `plan_job`, which plans the stages that this one reads from first."""
        self.id = next(_ids)
        self.name = name
        self.dataset = dataset
        self.num_partitions = check_partition_limit(dataset.num_partitions)
        self.shuffled = shuffled  # the dataset whose map side this stage is
        self.stores = shuffled is not None or sink is write_cache
        self.output: str = getattr(sink, "output_path", "")  # if it saves
        self._sink = Snapshot(sink)
        own = dataset if sink is write_cache else None
        self.datasets = members(dataset, own)
        # Where the stage reads stored records: by dataset, the stage that stores them.
        self.boundaries = {d: stage for d in self.datasets if (stage := _storing_stage(d, own))}

    @property
    def parents(self) -> list[Stage]:
        """A task needs every output of a parent that has `shuffled`, and only those its recipe names of the rest."""
        return list(self.boundaries.values())

    @cached_property
    def program(self) -> bytes:
        """The operators and the sink, for `run_task`. A task of a wide union unpickles only the few that it runs."""
        operators = [ReadCache() if self.reads_cache(d) else d.operator for d in self.datasets]
        return pickle.dumps(([pickle.dumps(operator) for operator in operators], self._sink), pickle.HIGHEST_PROTOCOL)

    def reads_cache(self, dataset: Dataset) -> bool:
        return dataset in self.boundaries and self.boundaries[dataset].shuffled is None

    def recipe(self, partition: int) -> Recipe:
        def inputs(node: tuple[Dataset, int]) -> Sequence[tuple[Dataset, int]]:
            return () if node[0] in self.boundaries else node[0].inputs(node[1])

        recipe = Recipe([], {})
        positions: dict[tuple[Dataset, int], int] = {}
        for node in parents_first([(self.dataset, partition)], inputs):
            dataset, index = node
            positions[node] = len(recipe.nodes)
            if stored := self.boundaries.get(dataset):
                recipe.reads[positions[node]] = stored.id, index
            split = None if stored else dataset.split(index)
            recipe.nodes.append(_Node(self._numbers[dataset], index, split, tuple(positions[i] for i in inputs(node))))
        return recipe

    @cached_property
    def _numbers(self) -> dict[Dataset, int]:
        return {dataset: number for number, dataset in enumerate(self.datasets)}


def run_task(program: bytes, recipe: Recipe, selections: Mapping[int, Selection], runtime: Runtime) -> Any:
    """Computes a task in this process. `selections` has an entry for each of `recipe.reads`."""
    sink: Snapshot[Sink]
    pickled, sink = pickle.loads(program)
    operators: dict[int, Operator] = {n: pickle.loads(pickled[n]) for n in {node.operator for node in recipe.nodes}}
    _core.set_pool_limit(min(runtime.workspace.limit, _MAX_POOL_BYTES))
    progress = runtime.report.progress
    progress.inputs = sum(not node.inputs for node in recipe.nodes)

    def compute(position: int) -> Chunks:
        node = recipe.nodes[position]
        inputs = [partial(compute, i) for i in node.inputs]
        part = Part(node.partition, selections.get(position, node.split), inputs, runtime)
        try:
            chunks = operators[node.operator].compute(part)
            yield from chunks if inputs else progress.follow(chunks)
        except (FetchFailed, ThresherError, OSError) as error:
            runtime.raised.append(error)
            raise

    return sink.load()(compute(len(recipe.nodes) - 1), runtime)


def plan_job(dataset: Dataset, sink: Sink, name: str) -> Stage:
    """The stage that gives a job's results. Stages that store records are planned once and shared between jobs."""
    for owner, for_cache in parents_first(_unplanned(dataset, None), _unplanned_before):
        if for_cache:
            owner.cache_stage = Stage(owner, write_cache, f"cache {owner.name}")
        else:
            assert isinstance(owner, Shuffled)
            owner.map_stage = Stage(owner.parents[0], owner.write, owner.name, shuffled=owner)
    return Stage(dataset, sink, name)


def frontier(dataset: Dataset) -> list[Stage]:
    """The planned stages that a job on `dataset` would reach without passing through another planned stage."""

    def parents(d: Dataset) -> Sequence[Dataset]:
        return () if _storing_stage(d, None) else d.parents

    return [stage for d in parents_first([dataset], parents) if (stage := _storing_stage(d, None))]


def is_boundary(dataset: Dataset, own: Dataset | None) -> bool:
    """`own` is the dataset that the stage itself caches."""
    return isinstance(dataset, Shuffled) or (dataset.cached and dataset is not own)


def _storing_stage(dataset: Dataset, own: Dataset | None) -> Stage | None:
    if dataset.cached and dataset is not own:
        return dataset.cache_stage
    return dataset.map_stage if isinstance(dataset, Shuffled) else None


def members(last: Dataset, own: Dataset | None) -> list[Dataset]:
    """The datasets of the stage that ends at `last`, parents first."""
    return list(parents_first([last], lambda d: () if is_boundary(d, own) else d.parents))


def _unplanned(last: Dataset, own: Dataset | None) -> list[tuple[Dataset, bool]]:
    """The stages still to plan for a stage ending at `last`: their dataset, and whether they cache it."""
    boundaries = [d for d in members(last, own) if is_boundary(d, own) and not _storing_stage(d, own)]
    return [(d, d.cached and d is not own) for d in boundaries]


def _unplanned_before(stage: tuple[Dataset, bool]) -> list[tuple[Dataset, bool]]:
    owner, for_cache = stage
    return _unplanned(owner, owner) if for_cache else _unplanned(owner.parents[0], None)
