"""Calling a job's mapper, combiner or reducer on lines, with the standard protocols in native code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from thresher._compat.mrjob.protocol import StandardJSONProtocol, StandardJSONValueProtocol, TextValueProtocol
from thresher._core import Column
from thresher._core import mrjob as native
from thresher._core.lines import repair
from thresher._mapreduce.groups import Groups
from thresher._mapreduce.phases import Emitter, Pair, Phase
from thresher._plan.runtime import Guard
from thresher._records import Chunks, columns, records
from thresher._records.chunks import BATCH_BYTES

if TYPE_CHECKING:
    from thresher._compat.mrjob.job import MRJob


def run_phase(
    job: MRJob, name: str, step_num: int, chunks: Chunks, output: bytearray, guard: Guard | None
) -> Iterator[None]:
    """Adds the phase's lines to `output`, and pauses whenever that has a batch to be taken."""
    read, write = job.pick_protocols(step_num, name)
    phase = job._phase(name, step_num)
    encode = partial(_encode, write)
    if guard:
        # Encoding happens under the guard too, so a pair that cannot be written marks its input as bad.
        phase = Phase._make(part and partial(_call_and_encode, part, encode) for part in phase)
    assert phase.func
    if name != "mapper":
        produced = phase.reduce(decoded_groups(columns(chunks), read), guard)
    elif job._step(step_num)["mapper_raw"]:
        produced = phase.between_hooks(_map_raw(phase.func, job.options.args, guard))
    else:
        produced = phase.between_hooks(_map(phase.func, read, chunks, guard))
    keyed = _belongs_to(write, StandardJSONProtocol)
    json = not guard and (keyed or _belongs_to(write, StandardJSONValueProtocol))
    while native.write_lines(produced, bytes if guard else encode, json, keyed, output, BATCH_BYTES):
        yield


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
