"""Running a `Job` on the engine."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import Any

from thresher import _settings
from thresher._core import Column, hadoop
from thresher._driver import Driver
from thresher._driver.saving import check_output, write_lines
from thresher._mapreduce import formats
from thresher._mapreduce.counters import by_group
from thresher._mapreduce.environment import side_name
from thresher._mapreduce.job import Job, Path, Result, Round, rounds
from thresher._mapreduce.none_keys import unwrap, unwrap_keys, wrap
from thresher._mapreduce.partitioners import ColumnPartitioner, HadoopPartitioner
from thresher._mapreduce.passes import EachColumn, MapPass, Passes, ReducePass
from thresher._mapreduce.phases import Pair
from thresher._mapreduce.properties import Properties, job_settings
from thresher._monitor import start_driver
from thresher._plan import keyed
from thresher._plan.dataset import Dataset
from thresher._plan.files import whole_files
from thresher._plan.runtime import Runtime
from thresher._plan.transform import transform
from thresher._records import Chunks, columns, records
from thresher._storage.commit import PartFile
from thresher.errors import UsageError

_INPUT_FORMATS = ("lines", "binary_lines", "files", "binary_files")


def run(job: Job, inputs: Path | Sequence[Path], output: Path | None, conf: Mapping[str, object]) -> Result:
    given = [*_settings.command_line_defaults.items(), *job.conf.items(), *conf.items()]
    defaults = {"mapreduce.job.name": type(job).__name__, "mapreduce.job.reduces": str(job.reducers)}
    properties = Properties(defaults)
    for name, value in given:
        properties |= Properties({name: str(value)})
    steps = rounds(job, properties.number("mapreduce.job.reduces", 1))
    if job.input_format not in _INPUT_FORMATS:
        raise UsageError(f"input_format must be one of {', '.join(_INPUT_FORMATS)}, not {job.input_format!r}")
    settings = job_settings(properties)
    if output is not None:
        check_output(output, settings)

    with start_driver(settings) as driver:
        for entries, unpack in (job.files, False), (job.archives, True):
            for entry in [entries] if isinstance(entries, str | os.PathLike) else entries:
                driver.add_file(*side_name(entry), unpack=unpack)
        dataset = _read(job, inputs, properties, driver, map_only=not any(step.reducers for step in steps))
        for step in steps:
            dataset = _plan(step, dataset)
        pairs = []
        if output is None:
            done = driver.run(dataset, _collect, name=settings.app_name)
            pairs = [pair for part in done.values for pair in part]
        else:
            own_format = None if type(job).format_pair is Job.format_pair else job.format_pair
            separator = properties.separator("mapreduce.output.textoutputformat.separator", may_be_empty=True)
            done = formats.save_parts(driver, dataset, output, partial(_write, own_format, separator), properties)
    return Result(pairs, by_group(done.counters, done.user_counters))


def _read(
    job: Job, inputs: Path | Sequence[Path], properties: Properties, driver: Driver, *, map_only: bool
) -> Dataset:
    binary = job.input_format.startswith("binary")
    if job.input_format.endswith("lines"):
        return formats.read_lines(inputs, properties, driver, map_only=map_only, binary=binary, offsets=True)
    maps = formats.wanted_maps(properties, driver, map_only=map_only)
    dialect = formats.dialect(properties)._replace(file_scheme="")
    return whole_files(inputs, driver.settings, min_partitions=maps, dialect=dialect, binary=binary, name="read")


def _plan(step: Round, dataset: Dataset) -> Dataset:
    mapped = [MapPass(step.map), *([EachColumn(wrap)] if step.reducers else [])]
    dataset = transform(dataset, mapped, name="mapper")
    if not step.reducers:
        return dataset
    combiner = Passes(EachColumn(unwrap), ReducePass(step.combine, "combine"), EachColumn(wrap))
    place = partial(_place, step.group_key, step.partitioner, step.reducers)
    dataset = keyed.shuffle(
        dataset,
        ColumnPartitioner(step.reducers, "custom" if step.partitioner else HadoopPartitioner.name, place),
        name="shuffle",
        order="ascending",
        combiner=combiner if any(step.combine) else None,
    )
    return transform(dataset, [EachColumn(unwrap), ReducePass(step.reduce, "reduce", step.group_key)], name="reducer")


def _place(
    group_key: Callable[[Any], Any] | None, partitioner: Callable[[Any, int], int] | None, reducers: int, keys: Column
) -> Column:
    keys = unwrap_keys(keys)
    if group_key:
        keys = Column(map(group_key, keys))
    if partitioner:
        return Column(_checked_partition(partitioner, key, reducers) for key in keys)
    return HadoopPartitioner(reducers).placer(0)(keys)


def _checked_partition(partitioner: Callable[[Any, int], int], key: Any, reducers: int) -> int:
    if (partition := partitioner(key, reducers)) not in range(reducers):
        raise ValueError(f"the partitioner gave {partition!r} for {key!r}, not a number from 0 to {reducers - 1}")
    return int(partition)


def _collect(chunks: Chunks, runtime: Runtime) -> list[Pair]:
    return list(records(chunks))


def format_pair(key: Any, value: Any, separator: bytes = b"\t") -> bytes:
    return separator.join(
        side if isinstance(side, bytes) else str(side).encode(errors="surrogateescape")
        for side in (key, value)
        if side is not None
    )


def _write(
    own_format: Callable[[Any, Any], str | bytes] | None,
    separator: bytes,
    chunks: Chunks,
    part: PartFile,
    runtime: Runtime,
) -> None:
    for pairs in columns(chunks, pairs=True):
        sides = [side for side in pairs.children if side.kind != "none"]
        if not own_format and sides and all(side.kind in ("str", "bytes", "int") for side in sides):
            part.write(hadoop.join_lines(sides, separator))
            runtime.report.counters["output_records"] += len(pairs)
        else:
            write_lines(iter([starmap(own_format or partial(format_pair, separator=separator), pairs)]), part, runtime)
