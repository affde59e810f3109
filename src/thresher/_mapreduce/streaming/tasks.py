"""The passes of a Streaming job."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from thresher import _core
from thresher._core import Column, hadoop
from thresher._mapreduce.counters import counted
from thresher._mapreduce.passes import Reshape, second
from thresher._mapreduce.streaming.bisection import run_skipping
from thresher._mapreduce.streaming.key_fields import KeyFields
from thresher._mapreduce.streaming.programs import Program
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass
from thresher._records import Chunks, columns, records
from thresher._records.report import Report
from thresher._shuffle.partitioners import Placer


class Mapper(Pass):
    """`to_records` makes what the input format hands a mapper out of what the reader gives."""

    def __init__(self, program: Program, to_records: Reshape) -> None:
        self._program, self._to_records = program, to_records

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        if runtime.guard:
            placed = columns([((runtime.position, record) for record in records(chunks))])
            tagged = (_core.tuples([pairs.children[0], self._to_records(pairs.children[1])]) for pairs in placed)
            output = run_skipping(self._program, tagged, runtime, partial(_set_record_aside, runtime))
        else:
            output = self._program.run(map(self._to_records, columns(chunks)), runtime, runtime.report)
        return counted(output, runtime.report, "map_output_records")


def _set_record_aside(runtime: Runtime, tagged: Column, error: str) -> None:
    assert runtime.guard
    runtime.position, record = tagged[0]
    runtime.guard.set_aside(record, error)


class Combiner(Pass):
    def __init__(self, program: Program) -> None:
        self._program = program

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        report = runtime.report
        given = counted(columns(chunks), report, "combine_input_records")
        return counted(self._program.run(given, runtime, report), report, "combine_output_records")


class Reducer(Pass):
    """No program is the identity."""

    def __init__(self, program: Program | None) -> None:
        self._program = program

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        report = runtime.report
        pairs = _counting_groups(counted(columns(chunks), report, "reduce_input_records"), report)
        return counted(
            _reduce(self._program, pairs, runtime) if self._program else pairs, report, "reduce_output_records"
        )


def _reduce(program: Program, pairs: Iterator[Column], runtime: Runtime) -> Iterator[Column]:
    first = list(islice(pairs, 1))
    if not first:
        # Hadoop starts a reducer that has no records, and heeds its exit status but nothing that it says.
        for _ in program.run([], runtime, Report()):
            pass
    elif guard := runtime.guard:
        tagged = (_core.tuples([batch.children[0], batch]) for batch in chain(first, pairs))
        yield from run_skipping(program, tagged, runtime, lambda bad, error: guard.set_aside(bad[0][0], error))
    else:
        yield from program.run(chain(first, pairs), runtime, runtime.report)


def _counting_groups(batches: Iterable[Column], report: Report) -> Iterator[Column]:
    previous = None
    for pairs in batches:
        keys = as_text(pairs.children[0])
        report.counters["reduce_input_groups"] += hadoop.count_changes(keys) + (keys[0] != previous)
        previous = keys[len(keys) - 1]
        yield pairs


def as_text(keys: Column) -> Column:
    return hadoop.decimal_texts(keys) if keys.kind == "int" else keys


def unchanged(records: Column) -> Column:
    return records


def cut_at_first(separator: bytes, wants_keys: bool, lines: Column) -> Column:
    pairs = hadoop.cut_pairs(lines, separator, 1)
    return pairs if wants_keys else second(pairs)


def default_hashes(keys: Column) -> Column:
    # An offset is a Java long, whose hash is its low half.
    return hadoop.remainders(keys, 1 << 31) if keys.kind == "int" else hadoop.text_hashes(keys)


def with_sort_keys(order: KeyFields, place: Placer, reducers: int, pairs: Column) -> Column:
    keys = pairs.children[0]
    places = hadoop.remainders(place(keys), reducers)
    return _core.tuples([_core.tuples([order.sort_keys(as_text(keys)), places]), pairs])


def field_hashes(fields: KeyFields, keys: Column) -> Column:
    return fields.hashes(as_text(keys))
