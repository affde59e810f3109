"""Records that an operator cannot hold, parked on disk for the rest of its attempt."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from xxhash import xxh3_64_intdigest

from thresher import _core, _forks
from thresher._core import Column
from thresher._records.chunks import batches, records
from thresher._shuffle.fetch import read_at
from thresher._shuffle.workspace import Workspace


class SpillFile:
    """One unnamed file for any number of spills. Its space is freed with the last of them."""

    def __init__(self, workspace: Workspace) -> None:
        import tempfile

        self.workspace = workspace
        self._file = tempfile.TemporaryFile(dir=workspace.folder)  # noqa: SIM115
        self._size = 0
        self._maker = os.getpid()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            with suppress(OSError):  # what a full disk refused has been reported, and is of no more use
                self._file.close()

    def write(self, column: Column) -> tuple[int, int, int]:
        if os.getpid() != self._maker:
            _forks.end_if_stray()
        block = _core.encode(column)
        offset = self._size
        self._size += self._file.write(block)
        self._file.flush()
        self.workspace.report.counters.update(spilled_records=len(column), spilled_bytes=len(block))
        return offset, len(block), xxh3_64_intdigest(block)

    def read(self, offset: int, size: int, checksum: int) -> Column:
        block = read_at(self._file.fileno(), offset, size)  # a forked child shares the file's position
        if xxh3_64_intdigest(block) != checksum:
            raise OSError(errno.EIO, "a spill read back damaged", self.workspace.folder)
        return _core.decode(block)


class Spill:
    """A sequence of records on disk, which can be walked any number of times."""

    def __init__(self, file: SpillFile) -> None:
        self._file = file
        self._blocks: list[tuple[int, int, int]] = []
        self._rows = 0

    def extend(self, column: Column) -> None:
        self._blocks += map(self._file.write, batches(column, self._file.workspace.block_bytes))
        self._rows += len(column)

    def columns(self) -> Iterator[Column]:
        return (self._file.read(*block) for block in self._blocks)

    @property
    def block_count(self) -> int:
        return len(self._blocks)

    @property
    def largest_block(self) -> int:
        """In bytes. A block has at least one record, however large."""
        return max((size for _, size, _ in self._blocks), default=0)

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[Any]:
        return records(self.columns())
