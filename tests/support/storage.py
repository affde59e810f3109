"""Reading sources without workers, and saving with them."""

import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

from support import ROOT
from thresher._plan.operator import Part
from thresher._records import records
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage.commit import Existing, PartFile
from thresher._storage.factory import store_of

DEFAULTS = Settings()
DOOMED = {"part-00000": b"first\n", "part-00001": b"", "part-00002": b"last\n"}


def runtime_for(settings=DEFAULTS, guard=None):
    return SimpleNamespace(settings=settings, report=Report(), guard=guard, split=None, position=None)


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


def kill_at_each_moment(location, stride=1):
    """Commits `DOOMED` to `location/N/out` in a process that is killed at its Nth step. Gives those outputs."""
    command = [sys.executable, "-m", "support.dying_writer", location, str(stride)]
    return subprocess.run(command, cwd=ROOT / "tests", check=True, stdout=subprocess.PIPE, text=True).stdout.split()
