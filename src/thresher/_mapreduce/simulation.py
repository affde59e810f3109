"""Running a `Job` in this process, so that tests are quick and a debugger can follow it.

It runs the passes that workers run, on private copies, with a list's sort for the shuffle.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

from thresher._mapreduce.counters import by_group
from thresher._mapreduce.environment import side_names
from thresher._mapreduce.keys import sortable
from thresher._mapreduce.passes import MapPass, ReducePass
from thresher._mapreduce.phases import Pair
from thresher._mapreduce.steps import Result, resolve
from thresher._plan.runtime import Runtime
from thresher._plan.snapshot import Snapshot
from thresher._plan.transform import Pass
from thresher._records import records
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._shuffle.workspace import Workspace

if TYPE_CHECKING:
    from thresher._mapreduce.job import Job

_simulated: ContextVar[Runtime] = ContextVar("simulated")


def pretended() -> Runtime:
    """The attempt being simulated, or one that goes nowhere for a method that a test calls directly."""
    return _simulated.get(None) or _runtime("")


def _runtime(files: str) -> Runtime:
    nothing = cast(Any, None)
    return Runtime(Settings(), Workspace(0, files, nothing, nothing, Report()), files=files)


def simulate(job: Job, given: Iterable[Any], input_file: str) -> Result:
    pairs = list(_as_pairs(job, given, input_file))
    with tempfile.TemporaryDirectory() as folder:
        for path, name in side_names(job.files):
            os.symlink(os.path.realpath(path, strict=True), os.path.join(folder, name))
        for path, name in side_names(job.archives):
            shutil.unpack_archive(path, os.path.join(folder, name))
        runtime = _runtime(folder)
        runtime.split = input_file
        runtime.report.counters["input_records"] = len(pairs)

        def apply(one: Pass, pairs: Iterable[Pair]) -> list[Pair]:
            return list(records(Snapshot(one).load().run(iter([pairs]), 0, runtime)))

        token = _simulated.set(runtime)
        try:
            for step in resolve(job.steps(), job.reducers, type(job).__name__):
                pairs = apply(MapPass(step.map), pairs)
                if step.reducers:
                    if pairs and any(step.combine):
                        pairs = apply(ReducePass(step.combine, "combine"), _in_order(pairs))
                    runtime.split = None
                    pairs = apply(ReducePass(step.reduce, "reduce", step.group_key), _in_order(pairs))
        finally:
            _simulated.reset(token)
    return Result(pairs, by_group(runtime.report.counters, runtime.report.user_counters))


def _as_pairs(job: Job, given: Iterable[Any], input_file: str) -> Iterator[Pair]:
    if isinstance(given, str | bytes):
        raise TypeError("simulate takes a list of records, not one string")
    offset = 0
    for record in given:
        if isinstance(record, tuple):
            yield record
        elif job.input_format.endswith("files"):
            yield input_file, record
        else:
            yield offset, record
            offset += len(record.encode() if isinstance(record, str) else record) + 1


def _in_order(pairs: list[Pair]) -> list[Pair]:
    return sorted(pairs, key=lambda pair: sortable(pair[0]))
