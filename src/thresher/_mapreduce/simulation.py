"""`Job.simulate`: a job on the master `inline`, over records that are given rather than read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from thresher._mapreduce.phases import Pair
from thresher._mapreduce.running import run_steps
from thresher._mapreduce.steps import Result, resolve
from thresher._plan.dataset import Source
from thresher._plan.operator import Operator, Part
from thresher._plan.snapshot import Snapshot
from thresher._properties import Properties
from thresher._records import Chunks
from thresher._settings import Settings
from thresher.errors import JobFailed

if TYPE_CHECKING:
    from thresher._mapreduce.job import Job


def simulate(job: Job, given: Iterable[Any], input_file: str) -> Result:
    source = Source("records", _Given(list(_as_pairs(job, given, input_file))), lambda: [input_file])
    steps = resolve(job.steps(), job.reducers, type(job).__name__)
    steps = [step._replace(reducers=min(step.reducers, 1)) for step in steps]
    settings = Settings({"spark.master": "inline", "spark.eventLog.enabled": "false"})
    try:
        return run_steps(job, steps, lambda driver: source, settings, Properties({}))
    except JobFailed as failure:
        error = failure.__cause__ or failure
    raise error


class _Given(Operator):
    def __init__(self, pairs: list[Pair]) -> None:
        self._pairs = Snapshot(pairs)

    def compute(self, part: Part) -> Chunks:
        pairs = self._pairs.load()
        part.runtime.split = part.split
        part.runtime.report.counters["input_records"] += len(pairs)
        yield pairs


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
