"""Where stages meet: writing and reading shuffles and cached partitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from thresher import _core
from thresher._core import Column
from thresher._lift import Verdict
from thresher._plan.dataset import Dataset
from thresher._plan.operator import Operator, Part
from thresher._plan.runtime import Runtime
from thresher._plan.snapshot import Snapshot
from thresher._plan.transform import Pass
from thresher._records.chunks import Chunks, batches, columns, records
from thresher._shuffle.blocks import BlockWriter, find_blocks, read_blocks
from thresher._shuffle.exchange import MapSide, Order, read_partition, write_map_output
from thresher._shuffle.outputs import Directory, Stored
from thresher._shuffle.partitioners import Partitioner, RangePartitioner
from thresher._shuffle.ranges import RangeDirectory

if TYPE_CHECKING:
    from thresher._plan.stages import Stage


class Shuffled(Dataset):
    """The reduce side of a shuffle. Its parent is computed by a stage of its own, whose sink is `write`."""

    def __init__(
        self, name: str, parent: Dataset, partitioner: Partitioner, order: Order | None, combiner: Pass | None
    ) -> None:
        super().__init__(name, _ReadShuffle(order), [parent], partitioner)
        self._partitions = partitioner.partitions
        self._order = order
        self._map_side = Snapshot((partitioner, combiner))
        self.map_stage: Stage | None = None
        had = f"is partitioned by {parent.partitioner}" if parent.partitioner else "has no partitioner"
        self.why = f"it needs partitioning by {partitioner}, and its input {had}"

    def count_partitions(self) -> int:
        return self._partitions

    @property
    def write(self) -> partial[Stored]:
        return partial(_write_shuffle, self._map_side, self._order, self.parents[0].num_partitions)

    def directory(self, outputs: Sequence[Stored]) -> Directory:
        """For a total order this compares users' keys, and so may raise."""
        if isinstance(self.partitioner, RangePartitioner):
            return RangeDirectory(outputs, self._partitions, self._order == "descending")
        return Directory(outputs)


def _write_shuffle(
    map_side: Snapshot[tuple[Partitioner, Pass | None]],
    order: Order | None,
    maps: int,
    chunks: Chunks,
    runtime: Runtime,
) -> Stored:
    partitioner, combiner = map_side.load()
    combine = None if combiner is None else lambda run: combiner.run(run, runtime.partition, runtime)
    return write_map_output(chunks, MapSide(partitioner, order, combine, runtime.partition, maps), runtime.workspace)


class _ReadShuffle(Operator):
    def __init__(self, order: Order | None) -> None:
        self._order = order

    def compute(self, part: Part) -> Chunks:
        return read_partition(part.split, self._order, part.runtime.workspace)

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        return [], pair_shape(shapes[0])


def pair_shape(shape: Column | None) -> Column | None:
    return None if shape is None else _core.as_pairs(shape)


def write_cache(chunks: Chunks, runtime: Runtime) -> Stored:
    workspace = runtime.workspace
    if runtime.guard:
        chunks = iter([_with_origins(chunks, runtime)])
    written = 0
    with BlockWriter(workspace) as writer:
        for column in columns(chunks):
            for block in batches(column):
                writer.write(0, block)
            written += len(column)
        stored = writer.finish(written)
    workspace.report.counters["cache_write_bytes"] += stored.size
    return stored


class ReadCache(Operator):
    """Takes the place of a cached dataset's own operator."""

    def compute(self, part: Part) -> Chunks:
        workspace = part.runtime.workspace
        blocks = list(chain.from_iterable(find_blocks(workspace.fetcher, part.split.files, 0)))
        workspace.report.progress.expect(sum(block.rows for block in blocks))
        chunks = read_blocks(workspace, blocks, "cache_read_bytes")
        return iter([_restoring_origins(chunks, part.runtime)]) if part.runtime.guard else chunks


def _with_origins(chunks: Chunks, runtime: Runtime) -> Iterator[tuple[str | None, int | None, Any]]:
    """While bad records are skipped, each is cached with its file and position, as a later task may find it bad."""
    for record in records(chunks):
        yield None if runtime.split is None else str(runtime.split), runtime.position, record


def _restoring_origins(chunks: Chunks, runtime: Runtime) -> Iterator[Any]:
    for runtime.split, runtime.position, record in records(chunks):
        yield record
    runtime.position = None
