"""The stored format of pickle files and checkpoints.

A part file is the 15 bytes `THRESHER-PICKLE`, a version byte, and then blocks. A block is three little-endian 64-bit
numbers (its payload's length, the payload's XXH3, and the XXH3 of those 16 bytes) and a payload: a list of records in
pickle protocol 5. An empty payload ends the file. Plain pickles outlive changes to the engine's columns.
"""

from __future__ import annotations

import io
import pickle
import struct
from collections.abc import Iterator
from functools import partial
from typing import IO, TYPE_CHECKING, Any

import cloudpickle
from xxhash import xxh3_64_intdigest

from thresher import _core
from thresher._formats import spark_pickles
from thresher._formats.files import FileReader, file_source
from thresher._formats.hadoop import sequence
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, columns
from thresher._records.chunks import batches
from thresher._settings import Settings
from thresher._storage import SPARK, FileSplit, is_local, splits
from thresher._storage.failures import DamagedInput
from thresher._storage.locations import Paths
from thresher._storage.streams import StoredBytes, open_listed
from thresher.errors import InputError

if TYPE_CHECKING:
    from thresher._storage.commit import PartFile

VERSION = 1
_MAGIC = b"THRESHER-PICKLE"
_HEAD = struct.Struct("<QQQ")
# A pickle names the module of each class. These are the modules that stored records may name, and where they are now.
_MOVED = {
    "thresher._rdd.accumulators": "thresher._rdd.values.accumulators",
    "thresher._rdd.broadcast": "thresher._rdd.values.broadcast",
    "thresher._rdd.conf": "thresher._rdd.values.conf",
    "thresher._rdd.lineage": "thresher._rdd.values.partitioner",
    "thresher._rdd.numeric": "thresher._rdd.values.bounded_float",
    "thresher._rdd.status": "thresher._rdd.api.status",
    "thresher._rdd.storage_level": "thresher._rdd.values.storage_level",
    "thresher._rdd.task_context": "thresher._rdd.values.task_context",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)


def _head(length: int, digest: int) -> bytes:
    return _HEAD.pack(length, digest, xxh3_64_intdigest(struct.pack("<QQ", length, digest)))


def write_pickles(chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    stream.write(_MAGIC + bytes([VERSION]))
    for column in columns(chunks):
        dumps = cloudpickle.dumps if _core.has_classes(column) else pickle.dumps
        for batch in batches(column):
            payload = dumps(batch.tolist(), 5)
            stream.write(_head(len(payload), xxh3_64_intdigest(payload)))
            stream.write(payload)
        runtime.report.counters["output_records"] += len(column)
    stream.write(_head(0, 0))


class PickleReader(FileReader):
    """A split owns the blocks that start in it. It also reads the files that PySpark writes."""

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for block in _blocks(split, runtime):
            runtime.report.counters["input_records"] += len(block)
            yield block


def _blocks(split: FileSplit, runtime: Runtime) -> Iterator[list[Any]]:
    if (at := _first_block(split, runtime.settings) if split.start else 0) is None:
        yield from spark_pickles.read_batches(split, runtime)
        return
    stop = split.start + split.length
    with io.BufferedReader(StoredBytes(split, runtime.settings, at, stop, runtime.report)) as file:
        if (at := at or _read_header(file, split)) is None:
            yield from spark_pickles.read_batches(split, runtime)
            return
        # It looks at the head after its last block too, so that some split finds out if the file's end is missing.
        while (head := _read_head(file, split))[0] and at < stop:
            length, digest = head
            if xxh3_64_intdigest(payload := _read(file, length, split)) != digest:
                raise DamagedInput(f"{split} is damaged: a block does not match its checksum")
            at += _HEAD.size + length
            yield _Unpickler(io.BytesIO(payload)).load()
        if not head[0] and file.read(1):
            raise InputError(f"{split} goes on after its end; pickle files cannot be joined end to end")


def _first_block(split: FileSplit, settings: Settings) -> int | None:
    """It takes a seek for each earlier block, which is why only local files are split."""
    with open_listed(split, settings) as file:
        at = _read_header(file, split)
        while at and at < split.start and (length := _read_head(file, split)[0]):
            at = file.seek(length, io.SEEK_CUR)
        return at


def _read_header(file: IO[bytes], split: FileSplit) -> int | None:
    """Gives the offset of the first block, or None for a file of PySpark's."""
    if (header := file.read(len(sequence.MAGIC))) == sequence.MAGIC:
        return None
    header += file.read(len(_MAGIC) + 1 - len(header))
    if header[:-1] != _MAGIC:
        raise DamagedInput(f"{split} was not written by saveAsPickleFile")
    if header[-1] != VERSION:
        raise InputError(f"{split} is a pickle file of version {header[-1]}, and this Thresher reads version {VERSION}")
    return len(header)


def _read_head(file: IO[bytes], split: FileSplit) -> tuple[int, int]:
    length, digest, _ = _HEAD.unpack(head := _read(file, _HEAD.size, split))
    if head != _head(length, digest):
        raise DamagedInput(f"{split} is damaged: the head of a block does not match its checksum")
    return length, digest


def _read(file: IO[bytes], size: int, split: FileSplit) -> bytes:
    if len(data := file.read(size)) < size:
        raise DamagedInput(f"{split} is cut short")
    return data


def pickle_source(paths: Paths, settings: Settings, min_partitions: int) -> Source:
    dialect = SPARK._replace(splits_empty_files=True)  # to refuse them: even an empty part has a header
    cut = partial(splits.by_size, settings=settings, dialect=dialect, wanted=min_partitions, divisible=is_local)
    return file_source(paths, settings, PickleReader(), cut, dialect, "pickleFile")
