"""A task's half of saving: writing its part file, and any side files that the user's code left."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._records.chunks import BATCH_BYTES
from thresher._storage import Codec
from thresher._storage.commit import Commit, PartFile

if TYPE_CHECKING:
    pass


# Runs in each task: writes a partition's records to its part file, and adds to the counter `output_records`.
Write: TypeAlias = Callable[[Chunks, PartFile, Runtime], object]


class SaveTask:
    def __init__(self, commit: Commit, write: Write, part_name: str, codec: Codec | None, lazy: bool) -> None:
        self.commit, self.write, self.part_name, self.codec, self.lazy = commit, write, part_name, codec, lazy

    def __call__(self, chunks: Chunks, runtime: Runtime) -> list[tuple[str, Any]]:
        """The name and receipt of each file that the attempt wrote."""
        written = []
        with PartFile(self.commit, self.part_name.format(runtime.partition), self.codec) as part:
            self.write(chunks, part, runtime)
            if part.tell() or not self.lazy:
                written.append((part.name, part.finish()))
        runtime.report.counters["output_bytes"] += part.stored_bytes
        if os.path.isdir(folder := _side_path(runtime)):
            written += self._store_side_files(folder)
        return written

    def _store_side_files(self, folder: str) -> Iterator[tuple[str, Any]]:
        import shutil

        for parent, _, names in os.walk(folder):
            for path in (os.path.join(parent, name) for name in sorted(names)):
                with open(path, "rb") as source, PartFile(self.commit, os.path.relpath(path, folder)) as side:
                    shutil.copyfileobj(source, side, BATCH_BYTES)
                    yield side.name, side.finish()
        shutil.rmtree(folder)


def side_folder(runtime: Runtime) -> str:
    """A local folder of this attempt's own. If the attempt saves a part and wins, its files join the output."""
    os.makedirs(folder := _side_path(runtime), exist_ok=True)
    return folder


def _side_path(runtime: Runtime) -> str:
    return os.path.join(runtime.workspace.folder, f"side-output-{runtime.attempt_id}")
