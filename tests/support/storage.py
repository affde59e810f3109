"""Reading sources without workers, and saving with them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import ROOT
from thresher._plan.operator import Part
from thresher._records import records
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage.commit import Existing, PartFile
from thresher._storage.factory import store_of

DEFAULTS = Settings()
DOOMED = {"part-00000": b"first\n", "part-00001": b"", "part-00002": b"last\n"}
OLD = {"k=1/part-0": b"old 1", "k=2/part-0": b"old 2", "k=2/part-1": b"old 2 too"}
NEW = {"k=2/part-0": b"new 2", "k=3/part-0": b"new 3"}


def runtime_for(settings=DEFAULTS, guard=None):
    return SimpleNamespace(settings=settings, report=Report(), guard=guard, split=None, position=None, raised=[])


def partitions(source, runtime=None):
    runtime = runtime or runtime_for()
    parts = (Part(index, source.split(index), [], runtime) for index in range(source.num_partitions))
    return [list(records(source.operator.compute(part))) for part in parts]


def read(source, runtime=None):
    return [record for partition in partitions(source, runtime) for record in partition]


def make_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def read_folder(folder):
    """Every file below `folder`, hidden ones too, by relative name."""
    return {os.path.relpath(path, folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Folder:
    """A local folder, with the interface of the servers. The scheme `local` puts it behind fsspec; `disk` does not."""

    def __init__(self, root):
        self._root = root

    def fresh_url(self, scheme):
        return f"{scheme}://{self._root}/{os.urandom(8).hex()}".removeprefix("disk://")

    def write(self, url, data):
        (path := Path(url.rpartition("://")[2])).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def read_folder(self, url):
        return read_folder(Path(url.rpartition("://")[2]))


def server_for(scheme, request):
    if scheme in ("disk", "local"):
        return Folder(request.getfixturevalue("tmp_path"))
    return request.getfixturevalue("s3" if "s3" in scheme else "hdfs")


def on_stores(*schemes):
    """Runs a test with each `scheme`, by default every kind of store. Those that need a server are marked so."""
    schemes = schemes or ("disk", "local", "hdfs", "webhdfs", "s3")
    marks = {scheme: () if scheme in ("disk", "local") else pytest.mark.cluster for scheme in schemes}
    return pytest.mark.parametrize("scheme", [pytest.param(scheme, marks=mark) for scheme, mark in marks.items()])


def commit_files(location, files, settings=DEFAULTS, existing=Existing.REFUSE, tell=print):
    """What a job does with an output, in one process. The first file also gets an attempt that loses."""
    commit = store_of(location, settings).commit(location, settings)
    commit.check(existing)
    try:
        commit.begin(existing, tell)
        for name in list(files)[:1]:
            upload(commit, name, b"from an attempt that lost")
        commit.publish([upload(commit, name, data) for name, data in files.items()], True)
    finally:
        commit.discard()


def upload(commit, name, data):
    """Writes a file as a worker does, with a copy of the commit, and gives its name and receipt."""
    with PartFile(pickle.loads(pickle.dumps(commit)), name) as part:
        part.write(data)
        return part.name, part.finish()


def kill_at_each_moment(location, stride=1, existing=Existing.REFUSE):
    """Commits `DOOMED` to `location/N/out` in a process that is killed at its Nth step. Gives those outputs."""
    command = [sys.executable, "-m", "support.dying_writer", location, str(stride), existing.name]
    return subprocess.run(command, cwd=ROOT / "tests", check=True, stdout=subprocess.PIPE, text=True).stdout.split()
