"""Grouping the values of each key, from one input or several, and joining two inputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from thresher import _core
from thresher._core import Column, shuffle
from thresher._records.chunks import BATCH_BYTES, BATCH_ROWS, Chunks, batches, columns
from thresher._records.groups import ResultIterable
from thresher._shuffle import by_hash
from thresher._shuffle.key_ids import KeyIds
from thresher._shuffle.sorting import Sorter
from thresher._shuffle.spills import Spill, SpillFile
from thresher._shuffle.workspace import Workspace, bounded, holding_cost

_NOTHING = Column(())

# Pairs, with the number of the input that they came from.
_Sided = tuple[int, Column]


class _Groups(NamedTuple):
    """Keys and, for each input, a column of their groups."""

    keys: Column
    sides: list[Column]


class _AllGroups(_Groups):
    """Those of a whole input, which has therefore been used up."""


class _LargeGroup(NamedTuple):
    """One key, as a column, and its values from each input."""

    key: Column
    sides: list[Spill]


class _KeyIndex:
    """Numbers keys in first-seen order: natively until the first key of another shape, then by `hash` and `==`."""

    def __init__(self, limit: int) -> None:
        self._ids: KeyIds | dict[Any, int] = KeyIds(limit)

    def number(self, keys: Column) -> Column:
        if isinstance(self._ids, KeyIds):
            if numbered := self._ids.number(keys):
                return numbered[0]
            self._ids = {key: number for number, key in enumerate(self._ids.finish())}
        ids = self._ids
        return Column([ids.setdefault(key, len(ids)) for key in keys])

    def finish(self) -> Column:
        return Column(self._ids) if isinstance(self._ids, dict) else self._ids.finish()


def _hold(pairs: Iterator[_Sided], limit: int) -> tuple[list[_Sided], bool]:
    """As many as `limit` allows, last first, and whether that is all."""
    held, cost = [], 0
    for side, column in pairs:
        held.append((side, column.compact()))
        cost += holding_cost(column)
        if cost > limit:
            break
    return held[::-1], cost <= limit


def _released(held: list[_Sided]) -> Iterator[_Sided]:
    while held:
        yield held.pop()


def _group_in_memory(pairs: Iterable[_Sided], sides: int, limit: int) -> _Groups:
    index = _KeyIndex(limit)
    ids: list[list[Column]] = [[] for _ in range(sides)]
    values: list[list[Column]] = [[] for _ in range(sides)]
    for side, column in pairs:
        ids[side].append(index.number(column.children[0]))
        values[side].append(column.children[1])
    keys = index.finish()
    del index
    groups = [
        shuffle.collect_groups(_core.concat(ids.pop(0)), len(keys), _core.concat(values.pop(0))) for _ in range(sides)
    ]
    return _Groups(keys, groups)


def _group_on_disk(pairs: Iterable[_Sided], sides: int, workspace: Workspace) -> Iterator[_LargeGroup]:
    """For pairs that share a hash, and so nearly always a key."""
    index, file = _KeyIndex(workspace.limit), SpillFile(workspace)
    spills: defaultdict[int, list[Spill]] = defaultdict(lambda: [Spill(file) for _ in range(sides)])
    for side, column in pairs:
        keys, values = column.children
        ids = index.number(keys)
        rows, pieces = shuffle.partition_rows(ids, len(spills) + len(ids))
        for number, start, stop in pieces:
            spills[number][side].extend(values.gather(rows.slice(start, stop)))
    keys = index.finish()
    for number in range(len(keys)):
        yield _LargeGroup(keys.slice(number, number + 1), spills[number])


def _one_stream(side: int, pairs: Column, sides: int) -> Column:
    """(key, side, field, ...) rows. Each input has its own field, so that values keep their shapes when sorted."""
    keys, values = pairs.children
    fields = [_core.tuples([values]) if i == side else _core.repeat(None, len(pairs)) for i in range(sides)]
    return _core.tuples([keys, _core.repeat(side, len(pairs)), *fields])


def _by_side(segment: Iterable[Column], sides: int) -> Iterator[_Sided]:
    for column in segment:
        keys, origins, *fields = column.children
        order, pieces = shuffle.partition_rows(origins, sides)
        for side, start, stop in pieces:
            field = fields[side].children[0] if fields[side].kind == "optional" else fields[side]
            yield side, _core.tuples([keys, field.children[0]]).gather(order.slice(start, stop))


def _groups(inputs: Sequence[Chunks], workspace: Workspace) -> Iterator[_Groups | _LargeGroup]:
    sides, limit = len(inputs), workspace.limit
    pairs: Iterator[_Sided]
    pairs = (
        (side, column) for side, chunks in enumerate(inputs) for column in bounded(columns(chunks, pairs=True), limit)
    )
    held, complete = _hold(pairs, workspace.limit)
    if complete:
        yield _AllGroups(*_group_in_memory(_released(held), sides, workspace.limit))
        return
    rows = (_one_stream(side, column, sides) for side, column in chain(_released(held), pairs))
    sorter = Sorter(workspace)
    sorter.spill(map(by_hash.Hasher(), rows))
    for segment in by_hash.segments(sorter.sort(()), min(workspace.limit // 8, 4 * BATCH_BYTES)):
        pairs = _by_side(segment, sides)
        held, complete = _hold(pairs, workspace.limit // 2)
        if complete:
            yield _group_in_memory(_released(held), sides, workspace.limit)
        else:
            yield from _group_on_disk(chain(_released(held), pairs), sides, workspace)


def _followed(chunks: Chunks, records: int, groups: _Groups, workspace: Workspace) -> Chunks:
    return workspace.report.progress.start_over(chunks, records) if isinstance(groups, _AllGroups) else chunks


def group(chunks: Chunks, workspace: Workspace) -> Chunks:
    """(key, group) pairs."""
    for found in _groups([chunks], workspace):
        if isinstance(found, _Groups):
            yield from _followed(batches(_core.tuples([found.keys, found.sides[0]])), len(found.keys), found, workspace)
        else:
            yield [(found.key[0], ResultIterable(found.sides[0]))]


def cogroup(inputs: Sequence[Chunks], workspace: Workspace) -> Chunks:
    """(key, (group, ...)) pairs."""
    for found in _groups(inputs, workspace):
        if isinstance(found, _Groups):
            pairs = _core.tuples([found.keys, _core.tuples(found.sides)])
            yield from _followed(batches(pairs), len(pairs), found, workspace)
        else:
            yield [(found.key[0], tuple(map(ResultIterable, found.sides)))]


def join(left: Chunks, right: Chunks, keep_left: bool, keep_right: bool, workspace: Workspace) -> Chunks:
    """(key, (left value, right value)) for every combination, the left in the outer loop."""
    for found in _groups([left, right], workspace):
        for groups in [found] if isinstance(found, _Groups) else _block_pairs(found):
            guess = max((len(side.children[0]) for side in groups.sides if side), default=0)  # if one side is unique
            yield from _followed(_joined(groups, keep_left, keep_right), guess, groups, workspace)


def _joined(groups: _Groups, keep_left: bool, keep_right: bool) -> Chunks:
    keys, (lefts, rights) = groups
    joiner = shuffle.Joiner(keys, lefts, rights, keep_left, keep_right)
    while rows := joiner.next(BATCH_ROWS):
        # A batch of rows may repeat one long value many times, which only later steps would copy.
        yield from batches(rows, 16 * BATCH_BYTES)


def _block_pairs(large: _LargeGroup) -> Iterator[_Groups]:
    """Small groups of the same key whose joins, one after another, are the join of the large one."""

    def as_group(values: Column) -> Column:
        return shuffle.collect_groups(_core.repeat(0, len(values)), 1, values)

    left, right = large.sides
    for block in left.columns() if left else [_NOTHING]:
        whole = right.block_count <= 1 or not block
        for outer in [block] if whole else (block.slice(row, row + 1) for row in range(len(block))):
            for inner in right.columns() if right else [_NOTHING]:
                yield _Groups(large.key, [as_group(outer), as_group(inner)])
