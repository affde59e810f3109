"""A step's phases as passes. Each takes lines and gives lines, as bytes without their LF, just as in mrjob."""

import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from thresher._compat.mrjob._shipping import JobClass
from thresher._compat.mrjob._surroundings import REPORTER, Surroundings, entered
from thresher._compat.mrjob.job import MRJob
from thresher._compat.mrjob.protocol import StandardJSONProtocol, StandardJSONValueProtocol
from thresher._core import Column
from thresher._core import mrjob as native
from thresher._core.lines import join
from thresher._mapreduce.phases import Emitter, Pair, Phase
from thresher._plan.pipes import Command, pipe_lines
from thresher._plan.runtime import Guard, Runtime
from thresher._plan.transform import Pass
from thresher._records import Chunks, columns, records
from thresher._records.chunks import BATCH_BYTES, BATCH_ROWS
from thresher._storage import cut_lines

_PAIRS_METHODS = {"mapper": "map_pairs", "combiner": "combine_pairs", "reducer": "reduce_pairs"}


class CutKeys(Pass):
    """Lines become pairs that sort by encoded key or, with `whole`, by the entire line."""

    def __init__(self, whole: bool) -> None:
        self._whole = whole

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        return (native.cut_keys(lines, self._whole) for lines in columns(chunks))


class Rejoin(Pass):
    """Undoes `CutKeys`."""

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        return (native.rejoin(*pairs.children) for pairs in columns(chunks, pairs=True))


class PhaseSpec(NamedTuple):
    name: str  # mapper, combiner or reducer
    step_num: int
    description: dict[str, str]  # its entry in `MRStep.description`
    # Key ranges may be empty, where mrjob would have made no task. Only the first of them then runs.
    skips_empty: bool
    job_class: JobClass
    arguments: Sequence[str]
    surroundings: Surroundings


class RunPhase(Pass):
    """Runs one phase: a command, or the methods of a fresh job instance."""

    def __init__(self, spec: PhaseSpec) -> None:
        self._spec = spec

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        spec = self._spec
        # Asking for input lets a source name its file, and a mapper finish before its combiner starts.
        first = next(filter(None, chunks), None)
        if first is None and partition and spec.skips_empty:
            return
        chunks = chain([first or ()], chunks)
        with spec.surroundings.prepared(runtime, spec.name != "reducer") as (folder, env):
            command = partial(Command, env=env, cwd=folder, reporter=REPORTER)
            if text := spec.description.get("command"):
                yield from pipe_lines(command(shlex.split(text), role=spec.name), columns(chunks), runtime)
                return
            if text := spec.description.get("pre_filter"):
                pre_filter = command(["/bin/sh", "-c", text], role=f"{spec.name}'s pre-filter", check=False)
                chunks = pipe_lines(pre_filter, columns(chunks), runtime)
            job_class = spec.job_class.load()
            with _scratch_file(runtime) as printed:
                with entered(folder, env, printed, runtime.report):
                    job = job_class([*spec.arguments, f"--step-num={spec.step_num}", f"--{spec.name}"])
                    yield from self._run_methods(job, chunks, runtime)
                printed.seek(0)
                yield from cut_lines(printed.readinto, runtime.settings, f"the {spec.name}'s output", b"\n")  # type: ignore[attr-defined]

    def _run_methods(self, job: MRJob, chunks: Chunks, runtime: Runtime) -> Chunks:
        name, step_num, guard = self._spec.name, self._spec.step_num, runtime.guard
        raw = name == "mapper" and job._step(step_num)["mapper_raw"]
        if raw:
            job.options.args = list(next(records(chunks)))
        if any(getattr(type(job), own) is not getattr(MRJob, own) for own in (f"run_{name}", _PAIRS_METHODS[name])):
            self._run_overridden(job, () if raw else columns(chunks), runtime)
            return
        read, write = job.pick_protocols(step_num, name)
        phase = job._phase(name, step_num)
        assert phase.func
        encode = partial(_encode, write)
        if guard:
            # Encoding happens under the guard too, so a pair that cannot be written marks its input as bad.
            phase = Phase._make(part and partial(_call_and_encode, part, encode) for part in phase)
        if raw:
            produced = phase.map([tuple(job.options.args)], guard)
        elif name == "mapper":
            produced = phase._replace(func=None).map(_map(phase.func, read, records(chunks), guard))  # type: ignore[arg-type]
        else:
            produced = phase.reduce(_Groups(columns(chunks), read), guard)
        keyed = _belongs_to(write, StandardJSONProtocol)
        json = not guard and (keyed or _belongs_to(write, StandardJSONValueProtocol))
        while lines := native.write_lines(produced, bytes if guard else encode, json, keyed, BATCH_ROWS, BATCH_BYTES):
            yield lines

    def _run_overridden(self, job: MRJob, lines: Iterable[Column], runtime: Runtime) -> None:
        """The job has its own loop over the records, which reads `job.stdin` and writes `job.stdout`."""
        with _scratch_file(runtime) as stdin:
            stdin.writelines(map(join, lines))
            stdin.seek(0)
            job._streams["stdin"] = stdin
            getattr(job, f"run_{self._spec.name}")(self._spec.step_num)


def _scratch_file(runtime: Runtime) -> IO[bytes]:
    return tempfile.TemporaryFile(dir=runtime.workspace.folder)


def _belongs_to(method: object, protocol: type) -> bool:
    return type(getattr(method, "__self__", None)) is protocol


def _encode(write: Callable[[Any, Any], bytes], record: Any) -> bytes:
    key, value = record
    line = write(key, value)
    if not isinstance(line, bytes | bytearray):
        raise TypeError(f"a protocol's write() must return bytes, not {type(line).__name__}")
    return line


def _call_and_encode(func: Emitter, encode: Callable[[Any], bytes], *arguments: Any) -> Iterator[bytes]:
    for pair in func(*arguments) or ():
        yield encode(pair)


def _map(mapper: Emitter, read: Callable[[bytes], Pair], lines: Iterable[bytes], guard: Guard | None) -> Iterator[Any]:
    def map_all(lines: Iterable[bytes]) -> Iterator[Any]:
        for record in lines:
            key, value = read(record.rstrip(b"\r"))
            yield from mapper(key, value) or ()

    return guard.apply(lambda line: map_all([line]), lines) if guard else map_all(lines)


class _Groups:
    """Each key with its values, from sorted lines. One batch is decoded at a time, however many values a key has."""

    def __init__(self, batches: Iterator[Column], read: Callable[[bytes], Pair]) -> None:
        self._batches = batches
        self._read = lambda line: read(line.rstrip(b"\r"))
        self._json = _belongs_to(read, StandardJSONProtocol)
        self._runs: list[tuple[Any, Iterator[Any]]] = []  # of the current batch, and not yet handed out
        self._last_key: bytes | None = None
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        if lines := next(self._batches, None):
            self._decode(lines)
        while runs := self._runs:
            self._runs = []
            key, values = runs.pop()
            yield from runs
            parts = self._continued(key, values)
            yield key, chain.from_iterable(parts)
            for _ in parts:  # whatever the reducer left unread
                pass
            if self._failure:
                raise self._failure

    def _decode(self, lines: Column) -> None:
        self._runs = native.read_runs(lines, self._read, self._json)
        self._last_key = lines[len(lines) - 1].partition(b"\t")[0]

    def _continued(self, key: Any, values: Iterator[Any]) -> Iterator[Iterator[Any]]:
        """The values of a batch's last key, which may go on in later batches."""
        yield values
        try:
            while not self._runs and (lines := next(self._batches, None)):
                # The reducer may have changed its key since. Protocols share the object; native JSON does not.
                same_bytes = self._json and lines[0].partition(b"\t")[0] == self._last_key
                self._decode(lines)
                if same_bytes or (first := self._runs[0][0]) is key or first == key:
                    yield self._runs.pop(0)[1]
        except BaseException as failure:
            # This surfaces inside the reducer, which may swallow it. The input must not then seem to have ended.
            self._failure = failure
            raise
