"""Running a `Job` on the engine."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from thresher import _settings
from thresher._driver import Driver
from thresher._driver.saving import check_output
from thresher._formats.binary import whole_files
from thresher._formats.text import text_source
from thresher._mapreduce import formats
from thresher._mapreduce.counters import by_group
from thresher._mapreduce.environment import add_side_files, cached_files, configured_variables, in_working_folder
from thresher._mapreduce.keys import Unwrap, wrap
from thresher._mapreduce.output import collect, write_formatted
from thresher._mapreduce.partitioners import ColumnPartitioner, HadoopPartitioner, place_job_keys
from thresher._mapreduce.passes import EachColumn, MapPass, Passes, ReducePass, SetVariables
from thresher._mapreduce.properties import job_settings
from thresher._mapreduce.steps import ResolvedStep, Result, resolve
from thresher._monitor import start_driver
from thresher._plan import keyed
from thresher._plan.dataset import Dataset
from thresher._plan.transform import Pass, transform
from thresher._properties import Properties
from thresher._properties.outcomes import refuse_unsupported
from thresher._settings import Settings
from thresher._storage.locations import DefaultStore
from thresher._task.isolation import as_program, preload
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._mapreduce.job import Job, Path

_INPUT_FORMATS = ("lines", "binary_lines", "files", "binary_files")
_TASK_MODULES = "_mapreduce.job", "_mapreduce.environment", "_mapreduce.partitioners", "_formats.parts"
_SCOPES = in_working_folder, as_program


def run(
    job: Job,
    inputs: Path | Sequence[Path],
    output: Path | None,
    conf: Mapping[str, object],
    as_line: Callable[[Any, Any], str | bytes] | None,
) -> Result:
    """`as_line` is the job's `format_pair`, if it has one of its own."""
    given = [*_settings.command_line_defaults.items(), *job.conf.items(), *conf.items()]
    defaults = {"mapreduce.job.name": type(job).__name__, "mapreduce.job.reduces": str(job.reducers)}
    properties = Properties(defaults)
    for name, value in given:
        properties |= Properties({name: str(value)})
    steps = resolve(job.steps(), properties.number("mapreduce.job.reduces", 1), type(job).__name__)
    if job.input_format not in _INPUT_FORMATS:
        raise UsageError(f"input_format must be one of {', '.join(_INPUT_FORMATS)}, not {job.input_format!r}")
    if "mapreduce.task.timeout" in properties:
        properties.setdefault("thresher.task.timeout", f"{properties.number('mapreduce.task.timeout', 0)}ms")
    settings = job_settings(properties | {"spark.python.worker.reuse": "false"})
    refuse_unsupported(properties, "Job")
    store = DefaultStore(settings)
    inputs, output = store.qualify_all(inputs), output and store.qualify(output)

    read = partial(_read, job, inputs, properties, map_only=not any(step.reducers for step in steps))
    return run_steps(job, steps, read, settings, properties, output, as_line)


def run_steps(
    job: Job,
    steps: Sequence[ResolvedStep],
    read: Callable[[Driver], Dataset],
    settings: Settings,
    properties: Properties,
    output: Path | None = None,
    as_line: Callable[[Any, Any], str | bytes] | None = None,
) -> Result:
    with start_driver(settings, partial(preload, *_TASK_MODULES)) as driver:
        if output is not None:
            check_output(output, settings)
        add_side_files(driver, job.files, job.archives)
        add_side_files(driver, *cached_files(properties))
        dataset = read(driver)
        try:
            for number, step in enumerate(steps, 1):
                dataset = _plan(step, dataset, properties, settings.lift)
                # So that a reducer and the next step's mapper are tasks of their own.
                dataset.cached = bool(step.reducers) and number < len(steps)
        except pickle.PicklingError as error:
            raise UsageError(
                f"{type(job).__name__} cannot be sent to the workers ({error}); "
                "make locks, files and connections in mapper_init or reducer_init"
            ) from None
        pairs = []
        if output is None:
            done = driver.run(dataset, collect, name=settings.app_name, scopes=_SCOPES)
            pairs = [pair for part in done.values for pair in part]
        else:
            write = partial(write_formatted, as_line) if as_line else formats.write_pairs(properties)
            done = formats.save_parts(driver, dataset, output, write, properties, scopes=_SCOPES)
    return Result(pairs, by_group(done.counters, done.user_counters))


def _read(
    job: Job, inputs: Path | Sequence[Path], properties: Properties, driver: Driver, *, map_only: bool
) -> Dataset:
    binary = job.input_format.startswith("binary")
    dialect = formats.dialect(properties)._replace(invalid_bytes="refuse")
    maps = formats.wanted_maps(properties, driver, map_only=map_only)
    if job.input_format.endswith("lines"):
        return text_source(
            inputs, driver.settings, min_partitions=maps, dialect=dialect, binary=binary, offsets=True, name="read"
        )
    dialect = dialect._replace(file_scheme="")
    return whole_files(inputs, driver.settings, min_partitions=maps, dialect=dialect, binary=binary, name="read")


def _plan(step: ResolvedStep, dataset: Dataset, properties: Properties, lift: bool) -> Dataset:
    def variables(side: Literal["map", "reduce"]) -> list[Pass]:
        wanted = partial(configured_variables, properties, side)
        return [SetVariables(wanted)] if wanted() else []

    mapped = [*variables("map"), MapPass(step.map), *([EachColumn(wrap)] if step.reducers else [])]
    dataset = transform(dataset, mapped, name="mapper")
    if not step.reducers:
        return dataset
    combiner = Passes(Unwrap(), ReducePass(step.combine, "combine"), EachColumn(wrap))
    place = partial(place_job_keys, step.group_key, step.partitioner, step.reducers, lift)
    dataset = keyed.shuffle(
        dataset,
        ColumnPartitioner(step.reducers, "custom" if step.partitioner else HadoopPartitioner.name, place),
        name="map",
        order="ascending",
        combiner=combiner if any(step.combine) else None,
    )
    reduced = [*variables("reduce"), Unwrap(), ReducePass(step.reduce, "reduce", step.group_key)]
    return transform(dataset, reduced, name="reducer")
