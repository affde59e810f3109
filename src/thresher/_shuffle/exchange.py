"""The two ends of a shuffle: a map writes its pairs by partition, and a reducer reads one partition of every map."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

from thresher import _core
from thresher._core import Column, shuffle
from thresher._records.chunks import BATCH_ROWS, Chunks, batches, columns
from thresher._shuffle.blocks import FETCH_BYTES, BlockWriter, find_blocks, read_blocks
from thresher._shuffle.outputs import Selection, Stored
from thresher._shuffle.partitioners import Partitioner, RangePartitioner
from thresher._shuffle.ranges import RangeWriter, range_runs, runs_of, stored_run
from thresher._shuffle.sorting import Sorter, in_order, merge
from thresher._shuffle.workspace import Load, Workspace, loads

Order: TypeAlias = Literal["ascending", "descending"]

# Without an order, a map holds only enough for blocks of a useful size, so that its pairs stay in cache.
_UNORDERED_COST_PER_PARTITION = 384 << 10
# Longer sorted runs save a reducer next to nothing, and cost fresh memory. Only a combiner gains from them.
_ORDERED_COST = 32 << 20
_ROWS_PER_SAMPLED_KEY = 1024
_MAX_SAMPLED_KEY_BYTES = 16 << 10


class MapSide(NamedTuple):
    partitioner: Partitioner
    order: Order | None
    combiner: Callable[[Chunks], Chunks] | None  # a pass over sorted pairs
    index: int  # type: ignore[assignment]
    maps: int


def write_map_output(chunks: Chunks, side: MapSide, workspace: Workspace) -> Stored:
    """Each load that the budget allows becomes a run in the same file. Reducers merge them, so a map never has to."""
    reducers = side.partitioner.partitions
    useful = _UNORDERED_COST_PER_PARTITION * max(reducers, 4)
    if side.order:
        useful = workspace.limit if side.combiner else max(useful, _ORDERED_COST)
    limit = min(useful, workspace.limit)
    spills = side.order is not None and limit == workspace.limit
    ranged = isinstance(side.partitioner, RangePartitioner)
    written = held = run = 0
    with BlockWriter(workspace) as writer:
        ranges = RangeWriter(writer, workspace, side.index, side.maps, reducers) if ranged else None
        place = None if ranged else side.partitioner.placer(side.index)
        for load in loads(columns(chunks, pairs=True), limit):
            if ranges:
                count = ranges.write_run(run, _ordered(load.pairs, side, workspace), len(load.pairs), load.cost)
            else:
                assert place is not None
                count = _write_partitions(writer, run, load, place(load.pairs.children[0]), side, workspace)
            if spills and not load.last:
                workspace.report.counters.update(spilled_records=count, spilled_bytes=load.pairs.nbytes)
            written, held, run = written + count, held + load.cost, run + 1
            del load
        stored = ranges.finish(written) if ranges else writer.finish(written)
    if spills and run > 1:
        workspace.note_spill(held if side.combiner else min(held, useful + 1))
    workspace.report.counters.update(shuffle_write_records=written, shuffle_write_bytes=stored.size)
    return stored


def _write_partitions(
    writer: BlockWriter, run: int, load: Load, places: Column, side: MapSide, workspace: Workspace
) -> int:
    assert len(places) == len(load.pairs)
    rows, pieces = shuffle.partition_rows(places, side.partitioner.partitions)
    block_bytes = workspace.block_bytes
    written = 0
    for partition, start, stop in pieces:
        pairs = load.pairs if len(pieces) == 1 else load.pairs.gather(rows.slice(start, stop))
        for column in _ordered(pairs, side, workspace) if side.order else [pairs]:
            for block in batches(column, block_bytes):
                writer.write(partition, block, run)
            written += len(column)
    return written


def _ordered(pairs: Column, side: MapSide, workspace: Workspace) -> Iterator[Column]:
    descending = side.order == "descending"
    ordered = in_order(pairs, descending)
    if side.combiner is None:
        return ordered
    # Nothing obliges a combiner to keep its keys, and a merge relies on its runs being sorted.
    return Sorter(workspace, descending).sort(columns(side.combiner(ordered), pairs=True))


def read_partition(selection: Selection, order: Order | None, workspace: Workspace) -> Iterator[Column]:
    """In map order, then input order; or with an `order`, sorted by key and only then in that way."""
    found = find_blocks(workspace.fetcher, selection.files, selection.partition)
    if order is None:
        return _counted(_coalesced(read_blocks(workspace, chain.from_iterable(found), "shuffle_read_bytes")), workspace)
    descending = order == "descending"
    ahead = min(workspace.limit // (8 * len(selection.files) + 1), FETCH_BYTES)
    if selection.after or selection.through:
        runs = list(range_runs(selection, descending, workspace, ahead))
    else:
        runs = [
            stored_run(workspace, [blocks[number] for number in numbers], ahead // len(all_runs))
            for blocks in found
            for all_runs in [list(runs_of(blocks))]
            for numbers in all_runs
        ]
    return _counted(merge(runs, descending, workspace), workspace)


def _coalesced(blocks: Iterable[Column]) -> Iterator[Column]:
    """Joins tiny blocks, as come from many maps, into batches that are worth a call."""
    held: list[Column] = []
    nbytes = 0
    for block in blocks:
        if len(block) >= BATCH_ROWS // 8 and not held:
            yield block
            continue
        held.append(block)
        nbytes += block.nbytes
        if nbytes >= 32 << 10:
            yield _core.concat(held)
            held, nbytes = [], 0
    if held:
        yield _core.concat(held)


def _counted(pairs: Iterable[Column], workspace: Workspace) -> Iterator[Column]:
    """Counts what is read, and samples its keys evenly to find the hot ones."""
    sample: list[Column] = []
    stride = due = _ROWS_PER_SAMPLED_KEY
    for column in pairs:
        rows = len(column)
        workspace.report.counters["shuffle_read_records"] += rows
        while due < rows:
            if (key := column.children[0].slice(due, due + 1)).nbytes <= _MAX_SAMPLED_KEY_BYTES:
                sample.append(key.compact())
            due += stride
            if len(sample) == 64:
                sample, stride = sample[::2], 2 * stride
        due -= rows
        yield column
    keys = _core.concat(sample)
    if (numbered := shuffle.KeyTable(0).number(keys)) and len(numbered[1]) == len(keys):
        return
    if hot := [
        [key, count / len(keys)] for key, count in Counter(map(reprlib.repr, keys)).most_common(3) if count >= 4
    ]:
        workspace.report.note("hot_keys", keys=hot)
