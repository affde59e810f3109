"""Reading sources without workers, and saving with them."""

import os
from types import SimpleNamespace

from thresher._plan.dataset import Source
from thresher._plan.operator import Operator, Part
from thresher._records import records
from thresher._records.report import Report
from thresher._settings import Settings

DEFAULTS = Settings()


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


class _Given(Operator):
    def compute(self, part):
        yield part.split


def given_partitions(*contents):
    """A source with these lists of records as its partitions."""
    return Source("given", _Given(), lambda: contents)
