"""A task's half of saving: writing its part file, and any side files that the user's code left."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._records.chunks import BATCH_BYTES
from thresher._storage import Codec
from thresher._storage.commit import Commit, PartFile

# Runs in each task: writes a partition's records to its part file, and adds to the counter `output_records`.
Write: TypeAlias = Callable[[Chunks, PartFile, Runtime], object]


class SaveTask:
    def __init__(self, commit: Commit, write: Write, part_name: str, codec: Codec | None, lazy: bool) -> None:
        self.commit, self.write, self.part_name, self.codec, self.lazy = commit, write, part_name, codec, lazy

    @property
    def output_path(self) -> str:
        return self.commit.path

    def __call__(self, chunks: Chunks, runtime: Runtime) -> list[tuple[str, Any]]:
        """The name and receipt of each file that the attempt wrote."""
        written = []
        with PartFile(self.commit, self.part_name.format(runtime.partition), self.codec) as part:
            self.write(chunks, part, runtime)
            if part.tell() or not self.lazy:
                written.append((part.name, part.finish()))
        runtime.report.counters["output_bytes"] += part.stored_bytes
        return written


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
