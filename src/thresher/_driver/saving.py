"""Saving a dataset as a folder of part files. Every front door's output goes through `save`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeAlias

from thresher._backends.machine import in_scratch
from thresher._core import Column
from thresher._core.lines import join, pull_lines
from thresher._lift import Step, StepKind, run_steps
from thresher._plan.dataset import Dataset
from thresher._plan.runtime import Runtime
from thresher._records import Chunk, Chunks
from thresher._records.chunks import BATCH_BYTES, batches
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage import Codec, locate, output_codec
from thresher._storage.commit import Commit, PartFile, WriteFailed, writing
from thresher._storage.stores import store_of
from thresher._task.failures import disk_full, is_disk_full
from thresher.errors import ThresherError

if TYPE_CHECKING:
    from thresher._driver import Driver, JobResult

# Runs in each task: writes a partition's records to its part file, and adds to the counter `output_records`.
Write: TypeAlias = Callable[[Chunks, PartFile, Runtime], object]


def check_output(path: str | os.PathLike[str], settings: Settings, *, accept_empty: bool = False) -> None:
    """Refuses a path that is taken, so that a program can find out before it does any work."""
    _checked_commit(path, settings, accept_empty)


def _checked_commit(path: str | os.PathLike[str], settings: Settings, accept_empty: bool) -> Commit:
    location = locate(path)
    with writing(location):
        commit = store_of(location, settings).commit(location, settings)
        commit.check(accept_empty)
    return commit


def save(
    driver: Driver,
    dataset: Dataset,
    path: str | os.PathLike[str],
    write: Write,
    *,
    name: str,
    part_name: str = "part-{:05d}",
    codec: str | None = None,
    lazy: bool = False,
    accept_empty: bool = False,
    mark_success: bool = True,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    """Runs a job that writes one part file per partition, and publishes them all or none.

    `part_name` is formatted with the partition's index, and gets the codec's suffix. With `lazy`, a part that nothing
    was written to is left out. With `accept_empty`, an empty folder at `path` is replaced.
    """
    compression = output_codec(codec) if codec else None
    commit = _checked_commit(path, driver.settings, accept_empty)
    _ = dataset.num_partitions  # a missing input is reported before any folder is made
    try:
        with writing(commit.path):
            commit.begin(partial(driver.warn, "claimed output"))
        uploads = driver.remote.reach(commit) if driver.remote else commit
        result = driver.run(
            dataset, _SaveTask(uploads, write, part_name, compression, lazy), name=name, properties=properties
        )
        files: dict[str, Any] = {}
        for file_name, receipt in (file for written in result.values for file in written):
            if file_name in files:
                raise ThresherError(
                    f"two tasks wrote a file named {file_name}; put the partition in a side file's name"
                )
            files[file_name] = receipt
        with writing(commit.path):
            commit.publish(list(files.items()), accept_empty, mark_success)
        return result
    except WriteFailed as failure:
        # Standard output is gathered in scratch space, under a name that would mean nothing to the user.
        if in_scratch(commit.path) and is_disk_full(failure.reason):
            raise disk_full(failure.reason, os.path.dirname(commit.path)) from None
        raise
    finally:
        commit.discard()


class _SaveTask:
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


def write_lines(chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    """Each record as `str` gives it, in UTF-8 and ended by LF. Bytes are taken as already encoded."""
    counters = runtime.report.counters
    for chunk in _formatted(chunks) if runtime.settings.lift else chunks:
        if isinstance(chunk, Column) and chunk.kind in ("str", "bytes"):
            for batch in batches(chunk, 4 * BATCH_BYTES):
                stream.write(join(batch))
            counters["output_records"] += len(chunk)
        else:
            records = iter(chunk)
            while (pulled := pull_lines(records, BATCH_BYTES))[1]:
                stream.write(pulled[0])
                counters["output_records"] += pulled[1]


def _formatted(chunks: Chunks) -> Chunks:
    """Lets the kernels turn columns into text."""

    def holds_no_bytes(chunk: Chunk) -> bool:
        return isinstance(chunk, Column) and chunk.kind in ("bool", "int", "float", "tuple", "list")

    for needs_str, run in groupby(chunks, holds_no_bytes):
        # The user never asked for `str`, so whether it lifts stays out of the attempt's report.
        yield from run_steps([Step(StepKind.MAP, str)], run, Report()) if needs_str else run  # noqa: B031
