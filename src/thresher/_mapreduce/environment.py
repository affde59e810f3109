"""What Hadoop gives a task: its variables and its working folder."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from typing import TYPE_CHECKING, Literal

from thresher._plan.runtime import Runtime
from thresher._properties import aliases
from thresher._task import isolation
from thresher._task.nodes import set_environment, split_side_name

if TYPE_CHECKING:
    from thresher._driver import Driver
    from thresher._storage.locations import Paths


def task_variables(properties: Mapping[str, str], runtime: Runtime, is_map: bool) -> dict[str, str]:
    """The job's properties and the attempt's own as environment variables, under old and new names.

    A map's input file is known once its source has started to read.
    """
    job = properties.get("mapreduce.job.id", "job_local_0001")
    task = f"{job.removeprefix('job_')}_{'m' if is_map else 'r'}_{runtime.partition:06}"
    own = {
        "mapreduce.job.id": job,
        "mapreduce.task.id": f"task_{task}",
        "mapreduce.task.attempt.id": f"attempt_{task}_{runtime.attempt}",
        "mapreduce.task.partition": str(runtime.partition),
        "mapreduce.task.ismap": str(is_map).lower(),
    }
    if is_map and hasattr(runtime.split, "uri"):
        own["mapreduce.map.input.file"] = runtime.split.uri
        own["mapreduce.map.input.start"] = str(runtime.split.start)
        own["mapreduce.map.input.length"] = str(runtime.split.length)
    return {
        re.sub("[^A-Za-z0-9]", "_", alias): value
        for name, value in {**own, **properties}.items()
        for alias in aliases(name)
    }


def configured_variables(properties: Mapping[str, str], side: Literal["map", "reduce"]) -> dict[str, str]:
    """Those of `mapreduce.map.env=A=1,B=$B:2` and `mapreduce.map.env.C=3`, or of their like for reducers."""
    name = f"mapreduce.{side}.env"
    listed = properties.get(name) or properties.get("mapred.child.env", "")
    given = dict(re.findall(r"""(?:^|,)\s*(\w+)\s*=((?:"[^"]*"|'[^']*'|[^,])*)""", listed))
    given |= {key.removeprefix(f"{name}."): value for key, value in properties.items() if key.startswith(f"{name}.")}
    return {key: re.sub(r"\$(\w+)", lambda found: os.environ.get(found[1], ""), value) for key, value in given.items()}


@contextmanager
def working_folder(runtime: Runtime) -> Iterator[str]:
    """A folder of the attempt's own, with a link to each side file. It is removed afterwards."""
    with tempfile.TemporaryDirectory(
        prefix="work-", dir=runtime.workspace.folder, ignore_cleanup_errors=True
    ) as folder:
        for name in os.listdir(runtime.files) if os.path.isdir(runtime.files) else ():
            os.symlink(os.path.join(runtime.files, name), os.path.join(folder, name))
        yield folder


@contextmanager
def entered(folder: str) -> Iterator[None]:
    """Makes it the current folder. Modules are still found where they were."""
    paths, sys.path = sys.path, list(map(os.path.abspath, sys.path))
    try:
        with chdir(folder):
            yield
    finally:
        sys.path = paths


@contextmanager
def in_working_folder(runtime: Runtime) -> Iterator[None]:
    """The scope of a Job's task. Under the master `inline` the process goes on, so its variables are put back."""
    variables = None if isolation.is_child else dict(os.environ)
    try:
        with working_folder(runtime) as folder, entered(folder):
            yield
    except FileNotFoundError as error:
        if isinstance(error.filename, str) and not os.path.isabs(error.filename):
            error.add_note("A task runs in a folder of its own. Use an absolute path, or list it in the job's `files`.")
        raise
    finally:
        if variables is not None:
            set_environment(variables)


def cached_files(properties: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The side files and archives that properties name."""

    def listed(kind: str) -> list[str]:
        entries = [properties.get(name, "") for name in (f"mapreduce.job.cache.{kind}", f"tmp{kind}")]
        return list(filter(None, map(str.strip, ",".join(entries).split(","))))

    return listed("files"), listed("archives")


def side_names(entries: Paths) -> Iterator[tuple[str, str]]:
    """The path in each `path` or `path#name`, and the name that tasks know it by."""
    for given in [entries] if isinstance(entries, str | os.PathLike) else entries:
        path, name = split_side_name(given)
        yield path, name or os.path.basename(path.rstrip("/"))


def add_side_files(driver: Driver, files: Paths, archives: Paths) -> None:
    for entries, unpack in (files, False), (archives, True):
        for path, name in side_names(entries):
            driver.add_file(path, name, unpack=unpack)
