"""From the description of a Streaming job to its plan."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from thresher._driver import Driver
from thresher._formats.files import file_source
from thresher._formats.hadoop import INPUT_FORMATS, splitting
from thresher._formats.hadoop.sequence import Layout, SequenceReader, write_sequence
from thresher._formats.hadoop.writables import RAW_TEXT
from thresher._formats.parts import Write
from thresher._formats.text import every_n_lines, text_source
from thresher._mapreduce import formats
from thresher._mapreduce.counters import Counters, by_group
from thresher._mapreduce.environment import add_side_files, cached_files, side_names
from thresher._mapreduce.output import discard
from thresher._mapreduce.partitioners import ColumnPartitioner, HadoopPartitioner
from thresher._mapreduce.passes import EachColumn, MapPass, Passes, ReducePass, Reshape, second
from thresher._mapreduce.phases import Phase
from thresher._mapreduce.properties import job_settings
from thresher._mapreduce.streaming import aggregate, classes, local_files, tasks
from thresher._mapreduce.streaming.field_selection import FieldSelection
from thresher._mapreduce.streaming.key_fields import KeyFields, KeyRange, parse_ranges
from thresher._mapreduce.streaming.programs import Program, Role, is_bare, split_words
from thresher._monitor import start_driver
from thresher._plan import keyed
from thresher._plan.dataset import Dataset
from thresher._plan.transform import AnyStep, Pass, transform
from thresher._properties import Properties
from thresher._shuffle.partitioners import Placer
from thresher._storage.locations import DefaultStore, Path, Paths
from thresher.errors import InputError, JobFailed, UsageError

_OUTPUT_FORMATS = ("TextOutputFormat", "SequenceFileOutputFormat", "NullOutputFormat")
_MAPPERS = ("IdentityMapper", "FieldSelectionMapReduce")
_COMBINERS = ("IdentityReducer", "ValueAggregatorCombiner")
_REDUCERS = ("IdentityReducer", "FieldSelectionMapReduce", "ValueAggregatorReducer")


class StreamingJob(NamedTuple):
    """What the command line says. A mapper, combiner or reducer is a command, a class or None."""

    inputs: Paths
    output: Path
    mapper: str | None
    combiner: str | None
    reducer: str | None
    properties: Properties
    variables: Mapping[str, str]
    files: Sequence[str]
    archives: Sequence[str]
    lazy_output: bool


def run(job: StreamingJob, warn: Callable[[str], None]) -> Counters:
    properties = job.properties
    properties.setdefault("mapreduce.job.name", "streaming")
    properties.setdefault("mapreduce.job.reduces", "1")
    properties.setdefault("mapreduce.job.id", f"job_local{int(time.time())}{os.getpid()}_0001")
    classes.check_the_rest(properties)
    write, how = _output_format(properties, job.lazy_output)
    files, archives = cached_files(properties)
    job = job._replace(files=[*job.files, *files], archives=[*job.archives, *archives])
    store = DefaultStore(settings := job_settings(properties), "HADOOP_CONF_DIR", "HADOOP_HOME")
    job = job._replace(inputs=store.qualify_all(job.inputs), output=store.qualify(job.output))
    with start_driver(settings) as driver:
        with _as_failure():
            add_side_files(driver, job.files, job.archives)
        dataset = _Planner(job, driver, warn).plan()
        with _as_failure():
            done = formats.save_parts(driver, dataset, job.output, write, properties, side_files=True, **how)
    return by_group(done.counters, done.user_counters)


def _output_format(properties: Properties, lazy: bool) -> tuple[Write, dict[str, Any]]:
    """How to write a part, and the options of `save` that go with that."""
    given = properties.get("mapred.output.format.class", "TextOutputFormat")
    match classes.require(given, _OUTPUT_FORMATS, "an output format"):
        case "NullOutputFormat":
            return discard, {"lazy": True}
        case "SequenceFileOutputFormat":
            return partial(write_sequence, Layout.under(properties, RAW_TEXT, RAW_TEXT), lazy=lazy), {
                "lazy": lazy,
                "codec": None,
            }
    return formats.write_pairs(properties), {"lazy": lazy}


@contextmanager
def _as_failure() -> Iterator[None]:
    """Hadoop has an exit status for input that cannot be listed. Whatever else cannot be read is a failed job."""
    try:
        yield
    except InputError as error:
        raise JobFailed(str(error)) from None


class _Planner:
    def __init__(self, job: StreamingJob, driver: Driver, warn: Callable[[str], None]) -> None:
        if job.reducer and job.reducer.lower() == "aggregate":
            job = job._replace(combiner="ValueAggregatorCombiner", reducer="ValueAggregatorReducer")
        self._job, self._properties, self._driver, self._warn = job, job.properties, driver, warn
        self._reducers = job.properties.number("mapreduce.job.reduces", 1)
        input_format = job.properties.get("mapred.input.format.class", "TextInputFormat")
        self._input_format = classes.require(input_format, INPUT_FORMATS, "an input format")

    def plan(self) -> Dataset:
        dataset = self._map()
        return transform(self._shuffle(dataset), [self._reducer()], name="reducer") if self._reducers else dataset

    def _choose(self, role: Role, given: str | None, known: Sequence[str]) -> Program | str:
        """A command, or the short name of a built-in class. The first of those is the default."""
        if (given := classes.configured(self._properties, role, known) if given is None else given) is None:
            return known[0]
        if classes.built_in(given, known) or (classes.looks_like_class(given) and not os.path.exists(given)):
            return classes.require(given, known, f"a {role}")
        if not (argv := split_words(given)):
            raise UsageError(f"the {role} is an empty command")
        return Program(role, *self._reachable(argv), self._properties, self._job.variables)

    def _reachable(self, argv: list[str]) -> tuple[list[str], dict[str, str], dict[str, bool]]:
        """The command as a task must spell it, the links that its working folder needs, and its private paths.

        As in local Hadoop, a relative path works unshipped. What it starts with is linked on this machine, and
        shipped to a cluster. A program that is not executable is shipped too, since the copy is.
        """
        shipped = {os.path.abspath(path): name for path, name in side_names(self._job.files)}
        taken = {*shipped.values(), *(name for _, name in side_names(self._job.archives))}
        program, local = os.path.abspath(argv[0]), self._driver.settings.cluster.local
        if "/" in argv[0] and program in shipped:
            argv = [shipped[program], *argv[1:]]
        elif argv[0].startswith("../"):
            argv = [program, *argv[1:]]
        links, named = {}, local_files.named_files(argv)
        unshipped = {path for path in named if path.split(os.sep)[0] not in taken}
        private = {path: True for path in unshipped if not local_files.is_program(path)}
        private.pop(os.path.normpath(argv[0]), None)
        private |= {path: path.split(os.sep)[0] in taken for path in local_files.written_paths(argv)}
        for name in sorted({path.split(os.sep)[0] for path in unshipped}):
            path = os.path.abspath(name)
            if local and (path != program or os.access(path, os.X_OK) or shutil.which(argv[0])):
                links[name] = path
            else:
                self._driver.add_file(path, name)
        return argv, links, private

    def _map(self) -> Dataset:
        driver, properties, plain = self._driver, self._properties, self._input_format == "TextInputFormat"
        mapper = self._choose("mapper", self._job.mapper, _MAPPERS)
        wants_keys = (
            not isinstance(mapper, Program)
            or is_bare(properties, "stream.map.input")
            or not properties.flag("stream.map.input.ignoreKey", plain)
        )
        to_records: Reshape = tasks.unchanged
        offsets, cut = wants_keys, None
        if self._input_format == "KeyValueTextInputFormat":
            separator = properties.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
            offsets, to_records = False, partial(tasks.cut_at_first, separator[:1], wants_keys)
        elif self._input_format == "NLineInputFormat":
            count = properties.number("mapreduce.input.lineinputformat.linespermap", 1, least=1)
            cut = every_n_lines(driver.settings, count, formats.dialect(properties))
        elif self._input_format == "CombineTextInputFormat":
            cut = splitting.combining(driver.settings, formats.dialect(properties))
        settings, dialect, inputs = driver.settings, formats.dialect(properties), self._job.inputs
        maps = formats.wanted_maps(properties, driver, map_only=not self._reducers)
        if self._input_format.startswith("Sequence"):
            reader = SequenceReader("printed" if "AsText" in self._input_format else "raw")
            cut = splitting.old_api(settings, dialect, maps, is_text=False)
            lines = file_source(inputs, settings, reader, cut, dialect, "read")
            to_records = to_records if wants_keys else second
        else:
            lines = text_source(
                inputs,
                settings,
                min_partitions=maps,
                dialect=dialect,
                binary=True,
                offsets=offsets,
                cut=cut,
                name="read",
            )
        properties["mapreduce.job.maps"] = str(lines.num_partitions)  # which lists the input

        steps: list[AnyStep] = []
        if isinstance(mapper, Program):
            steps.append(tasks.Mapper(mapper, to_records))
        elif mapper == "IdentityMapper":
            steps.append(EachColumn(to_records, "map_output_records"))
        else:
            selection = FieldSelection(properties, "map", ignore_key=plain)
            steps += [EachColumn(to_records), MapPass(Phase(selection.mapper))]
        return transform(lines, steps, name="mapper")

    def _shuffle(self, pairs: Dataset) -> Dataset:
        name, place = self._placement()
        combiner = self._combiner()
        shuffle = partial(keyed.shuffle, name="map", order="ascending")
        if not (order := self._order()):
            return shuffle(pairs, ColumnPartitioner(self._reducers, name, place), combiner=combiner)
        # The shuffle sorts by (sort key, partition), and the whole pair rides along as the value. Keys that tie
        # can belong to different partitions, but within one the second field is constant, so they still tie.
        wrap = EachColumn(partial(tasks.with_sort_keys, order, place, self._reducers))
        unwrap = EachColumn(second)
        shuffled = shuffle(
            transform(pairs, [wrap], name="sort keys"),
            ColumnPartitioner(self._reducers, name, second),
            combiner=combiner and Passes(unwrap, combiner, wrap),
        )
        return transform(shuffled, [unwrap], name="drop sort keys")

    def _placement(self) -> tuple[str, Placer]:
        partitioner = self._properties.get("mapred.partitioner.class", "HashPartitioner")
        if (
            classes.require(partitioner, ("HashPartitioner", "KeyFieldBasedPartitioner"), "a partitioner")
            == "HashPartitioner"
        ):
            return HadoopPartitioner.name, tasks.default_hashes
        fields = self._key_fields("mapreduce.partition.keypartitioner.options")
        if "num.key.fields.for.partition" in self._properties:
            count = self._properties.number("num.key.fields.for.partition", 0)
            fields = fields._replace(ranges=[KeyRange(end_field=count)] if count else [])
        return "key fields", partial(tasks.field_hashes, fields)

    def _order(self) -> KeyFields | None:
        """None for plain byte order."""
        if grouping := self._properties.get("mapreduce.job.output.group.comparator.class"):
            raise UsageError(f"the Java class {grouping} is not supported as a grouping comparator")
        if not (comparator := self._properties.get("mapreduce.job.output.key.comparator.class")):
            return None
        classes.require(comparator, ["KeyFieldBasedComparator"], "a comparator")
        fields = self._key_fields("mapreduce.partition.keycomparator.options")
        return fields if fields.ranges else None

    def _key_fields(self, name: str) -> KeyFields:
        ranges, ignored = parse_ranges(self._properties.get(name, ""))
        if ignored:
            self._warn(f"like Hadoop, Thresher ignores {' '.join(ignored)} in {name}; it knows -k, -n, -r and -nr")
        return KeyFields(self._properties.separator("mapreduce.map.output.key.field.separator"), ranges)

    def _combiner(self) -> Pass | None:
        combiner = self._choose("combiner", self._job.combiner, _COMBINERS)
        if isinstance(combiner, Program):
            return tasks.Combiner(combiner)
        return None if combiner == "IdentityReducer" else ReducePass(Phase(aggregate.combiner), "combine")

    def _reducer(self) -> Pass:
        reducer = self._choose("reducer", self._job.reducer, _REDUCERS)
        if isinstance(reducer, Program):
            return tasks.Reducer(reducer)
        if reducer == "IdentityReducer":
            return tasks.Reducer(None)
        if reducer == "ValueAggregatorReducer":
            return ReducePass(Phase(aggregate.reducer), "reduce")
        return ReducePass(Phase(FieldSelection(self._properties, "reduce").reducer), "reduce")
