"""A task's half of saving: writing its part file, and any side files that the user's code left."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._records.chunks import BATCH_BYTES
from thresher._storage import Codec
from thresher._storage.commit import Commit, PartFile

# Runs in each task: writes a partition's records to its part file, and adds to the counter `output_records`.
Write: TypeAlias = Callable[[Chunks, PartFile, Runtime], object]


class Saved(NamedTuple):
    files: list[tuple[str, Any]]  # the name and receipt of each that the attempt wrote
    folder_columns: Collection[str] = ()  # those of `partition_by` that some record has


class SaveTask:
    def __init__(
        self, commit: Commit, write: Write, part_name: str, codec: Codec | None, lazy: bool, partition_by: Sequence[str]
    ) -> None:
        self.commit, self.write, self.part_name, self.codec, self.lazy = commit, write, part_name, codec, lazy
        self.partition_by = partition_by

    @property
    def output_path(self) -> str:
        return self.commit.path

    def __call__(self, chunks: Chunks, runtime: Runtime) -> Saved:
        name = self.part_name.format(runtime.partition)
        if not self.partition_by:
            return Saved(self._write(name, chunks, runtime))
        from thresher._formats.partitioning import FolderSorter

        sorter, files = FolderSorter(self.partition_by), []
        for folder, rows in sorter.split(chunks, runtime.workspace):
            files += self._write(f"{folder}/{name}", rows, runtime)
        return Saved(files, sorter.found)

    def _write(self, name: str, chunks: Chunks, runtime: Runtime) -> list[tuple[str, Any]]:
        with PartFile(self.commit, name, self.codec) as part:
            self.write(chunks, part, runtime)
            files = [(part.name, part.finish())] if part.tell() or not self.lazy else []
        runtime.report.counters["output_bytes"] += part.stored_bytes
        return files


@contextmanager
def storing_side_files(commit: Commit, runtime: Runtime) -> Iterator[None]:
    """The scope of a task, map or reduce, that may leave files in its `side_folder`."""
    import shutil

    folder = _side_path(runtime)
    try:
        yield
        for parent, _, names in os.walk(folder):
            for path in (os.path.join(parent, name) for name in sorted(names)):
                with open(path, "rb") as source, PartFile(commit, os.path.relpath(path, folder)) as side:
                    shutil.copyfileobj(source, side, BATCH_BYTES)
                    runtime.report.side_files.append((side.name, side.finish()))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def side_folder(runtime: Runtime) -> str:
    """A local folder of this attempt's own. Under `storing_side_files`, its files join the output if it wins."""
    os.makedirs(folder := _side_path(runtime), exist_ok=True)
    return folder


def _side_path(runtime: Runtime) -> str:
    return os.path.join(runtime.workspace.folder, f"side-output-{runtime.attempt_id}-{runtime.partition}")
