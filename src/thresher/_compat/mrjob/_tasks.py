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
from thresher._compat.mrjob.protocol import StandardJSONProtocol, StandardJSONValueProtocol, TextValueProtocol
from thresher._core import Column
from thresher._core import mrjob as native
from thresher._core.lines import join, repair
from thresher._mapreduce.groups import Groups
from thresher._mapreduce.phases import Emitter, Pair, Phase
from thresher._plan.pipes import Command, pipe_lines
from thresher._plan.runtime import Guard, Runtime
from thresher._plan.transform import Pass
from thresher._records import Chunks, columns, records
from thresher._records.chunks import BATCH_BYTES, BATCH_ROWS
from thresher._storage import cut_lines

_PAIRS_METHODS = {"mapper": "map_pairs", "combiner": "combine_pairs", "reducer": "reduce_pairs"}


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
            with _scratch_file(runtime) as printed:
                with entered(folder, env, printed, runtime.report):
                    job = spec.job_class.load()([*spec.arguments, f"--step-num={spec.step_num}", f"--{spec.name}"])
                    yield from self._run_methods(job, chunks, runtime)
                printed.seek(0)
                yield from cut_lines(printed.readinto, runtime.settings, f"the {spec.name}'s output", b"\n")  # type: ignore[attr-defined]

    def _run_methods(self, job: MRJob, chunks: Chunks, runtime: Runtime) -> Chunks:
        name, step_num = self._spec.name, self._spec.step_num
        guard = None if name == "combiner" else runtime.guard  # a combiner sees only some of a key's values
        raw = name == "mapper" and job._step(step_num)["mapper_raw"]
        if raw:
            job.options.args = list(next(records(chunks)))
        if any(getattr(type(job), own) is not getattr(MRJob, own) for own in (f"run_{name}", _PAIRS_METHODS[name])):
            self._run_overridden(job, () if raw else columns(chunks), runtime)
            return
        read, write = job.pick_protocols(step_num, name)
        phase = job._phase(name, step_num)
        encode = partial(_encode, write)
        if guard:
            # Encoding happens under the guard too, so a pair that cannot be written marks its input as bad.
            phase = Phase._make(part and partial(_call_and_encode, part, encode) for part in phase)
        assert phase.func
        if raw:
            produced = phase.between_hooks(_map_raw(phase.func, job.options.args, guard))
        elif name == "mapper":
            produced = phase.between_hooks(_map(phase.func, read, chunks, guard))
        else:
            produced = phase.reduce(decoded_groups(columns(chunks), read), guard)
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


def _map_raw(mapper: Emitter, paths: Sequence[str], guard: Guard | None) -> Iterator[Any]:
    yield from guard.apply(lambda both: mapper(*both) or (), [paths]) if guard else mapper(*paths) or ()


def _map(mapper: Emitter, read: Callable[[bytes], Pair], chunks: Chunks, guard: Guard | None) -> Iterator[Any]:
    def map_all(lines: Iterable[bytes]) -> Iterator[Any]:
        for record in lines:
            key, value = read(record.rstrip(b"\r"))
            yield from mapper(key, value) or ()

    def map_texts(batches: Iterable[Column]) -> Iterator[Any]:
        for record in records(repair(lines, latin1=True) for lines in batches):
            yield from mapper(None, record.rstrip("\r")) or ()

    if guard:
        return guard.apply(lambda line: map_all([line]), records(chunks))
    return map_texts(columns(chunks)) if _belongs_to(read, TextValueProtocol) else map_all(records(chunks))


def decoded_groups(batches: Iterable[Column], read: Callable[[bytes], Pair]) -> Groups:
    """Each key with its values, from sorted lines."""
    json = _belongs_to(read, StandardJSONProtocol)
    return Groups(native.read_runs(lines, lambda line: read(line.rstrip(b"\r")), json) for lines in batches)
