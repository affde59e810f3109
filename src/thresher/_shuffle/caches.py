"""The blocks of a cached partition. Records with named fields get a block for each, so a query reads only its own.

Such records start with a block that gives their type and number, with None for every field.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from thresher import _core
from thresher._core import Column, RecordType
from thresher._records.chunks import BATCH_BYTES, Chunks, LazyRecords, batches
from thresher._shuffle.blocks import Block, BlockWriter, find_blocks, read_blocks
from thresher._shuffle.outputs import Selection
from thresher._shuffle.workspace import Workspace

# The `run` of a block that holds one field.
_FIELD = 1
# With fewer rows, a field is not worth a block.
_FEWEST_ROWS = 256
# A field is fetched for this many batches at once, which saves round trips between nodes.
_BATCHES_PER_FETCH = 4
_COUNTER = "cache_read_bytes"


def write_cached(writer: BlockWriter, column: Column, partition: int) -> None:
    def write(block: Column, run: int = 0) -> None:
        writer.write(0, block, run, first=partition, last=partition)

    for batch in batches(column, 4 * BATCH_BYTES) if column.names else [column]:
        if batch.record and len(batch.names or ()) > 1 and len(batch) >= _FEWEST_ROWS:
            write(_core.records(batch.record, [_core.repeat(None, len(batch))] * len(batch.children)))
            for field in batch.children:
                write(field, _FIELD)
        else:
            for block in batches(batch):
                write(block)


class CachedRun:
    """The selected partitions of one file. If they are small, they are fetched together and held."""

    def __init__(self, selection: Selection, workspace: Workspace) -> None:
        self._workspace = workspace
        (directory,) = find_blocks(workspace.fetcher, selection.files, selection.directory)
        blocks = directory.overlapping(selection.partitions)
        self._blocks: defaultdict[int, list[Block]] = defaultdict(list)
        for block in blocks:
            self._blocks[block.first].append(block)
        self._held: dict[int, Column] = {}
        if 1 < len(blocks) == len(self._blocks) and sum(block.size for block in blocks) <= BATCH_BYTES:
            self._held = dict(zip(self._blocks, read_blocks(workspace, blocks, _COUNTER), strict=True))

    def is_empty(self, partition: int) -> bool:
        return partition not in self._blocks

    def __call__(self, partition: int) -> Chunks:
        if partition in self._held:
            return iter([self._held[partition]])
        return read_cached(self._workspace, self._blocks.get(partition, ()))


def read_cached(workspace: Workspace, blocks: Iterable[Block]) -> Chunks:
    heads: list[Block] = []
    fields: list[list[Block]] = []
    for block in blocks:
        if block.run == _FIELD:
            fields[-1].append(block)
        else:
            heads.append(block)
            fields.append([])
    workspace.report.progress.expect(sum(head.rows for head in heads))
    return _chunks(workspace, read_blocks(workspace, heads, _COUNTER), fields)


def _chunks(workspace: Workspace, heads: Iterator[Column], fields: list[list[Block]]) -> Chunks:
    for start in range(0, len(fields), _BATCHES_PER_FETCH):
        window = _Window(workspace, fields[start : start + _BATCHES_PER_FETCH])
        for number, (blocks, head) in enumerate(zip(window.blocks, heads, strict=False)):
            yield _CachedRecords(head, window, number) if blocks else head


class _Window:
    """The fields of a few batches in a row."""

    def __init__(self, workspace: Workspace, blocks: list[list[Block]]) -> None:
        self._workspace, self.blocks = workspace, blocks
        self._read: dict[Block, Column] = {}

    def fields(self, number: int, wanted: Sequence[int]) -> list[Column]:
        """Those of one batch. The same ones of the later batches are read along with them."""
        own = [self.blocks[number][at] for at in wanted]
        if not all(block in self._read for block in own):
            later = [blocks[at] for blocks in self.blocks[number:] for at in wanted if at < len(blocks)]
            missing = [block for block in later if block not in self._read]
            self._read.update(zip(missing, read_blocks(self._workspace, missing, _COUNTER), strict=True))
        return [self._read[block] for block in own]


class _CachedRecords(LazyRecords):
    def __init__(self, head: Column, window: _Window, number: int) -> None:
        assert head.record
        self._record, self.names = head.record, head.record.names
        self._rows, self._window, self._number = len(head), window, number

    @property
    def record_type(self) -> RecordType:
        return self._record

    def __len__(self) -> int:
        return self._rows

    def fields(self, wanted: Iterable[int]) -> list[Column]:
        return self._window.fields(self._number, list(wanted))
