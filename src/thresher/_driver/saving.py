"""Saving a dataset as a folder of part files. Every front door's output goes through `save`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from thresher._backends.machine import in_scratch
from thresher._formats.parts import SaveTask, Write, storing_side_files
from thresher._plan.dataset import Dataset
from thresher._plan.stages import Scope
from thresher._settings import Settings
from thresher._storage import locate, output_codec
from thresher._storage.commit import Commit, WriteFailed, writing
from thresher._storage.factory import store_of
from thresher._task.failures import disk_full, is_disk_full
from thresher.errors import ThresherError

if TYPE_CHECKING:
    from thresher._driver import Driver, JobResult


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
    scopes: Sequence[Scope] = (),
    side_files: bool = False,
) -> JobResult:
    """Runs a job that writes one part file per partition, and publishes them all or none.

    `part_name` is formatted with the partition's index, and gets the codec's suffix. With `lazy`, a part that nothing
    was written to is left out. With `accept_empty`, an empty folder at `path` is replaced. With `side_files`, any
    task may add files to the output; see `side_folder`.
    """
    compression = output_codec(codec) if codec else None
    commit = _checked_commit(path, driver.settings, accept_empty)
    _ = dataset.num_partitions  # a missing input is reported before any folder is made
    try:
        with writing(commit.path):
            commit.begin(partial(driver.warn, "claimed output"))
        uploads = driver.remote.reach(commit) if driver.remote else commit
        scopes = [partial(storing_side_files, uploads), *scopes] if side_files else scopes
        result = driver.run(
            dataset,
            SaveTask(uploads, write, part_name, compression, lazy),
            name=name,
            properties=properties,
            scopes=scopes,
        )
        files: dict[str, Any] = {}
        for file_name, receipt in (file for written in (*result.values, result.side_files) for file in written):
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
