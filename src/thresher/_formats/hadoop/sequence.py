"""SequenceFiles, of version 6.

A header names the Writables and any codec, and ends with a random marker. Records follow, or compressed blocks of them,
and now and then the length -1 and the marker again. A split owns the stretches that begin at the markers within it.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

from xxhash import xxh3_128_digest

from thresher._formats.files import FileReader
from thresher._formats.hadoop import writables
from thresher._formats.hadoop.writables import Writable, read_vint, write_text, write_vint
from thresher._plan.runtime import Runtime
from thresher._properties import Properties
from thresher._records import Chunks, records
from thresher._records.chunks import BATCH_BYTES
from thresher._storage import Codec, FileSplit, output_codec
from thresher._storage.commit import PartFile
from thresher._storage.compression import unpacking
from thresher._storage.failures import DamagedInput
from thresher._storage.streams import StoredBytes, open_listed
from thresher.errors import InputError, UsageError

MAGIC = b"SEQ\x06"
_INT, _LENGTHS = struct.Struct(">i"), struct.Struct(">ii")
_ESCAPE = _INT.pack(-1)
_MARKER_BYTES = 16
# Hadoop's own figures.
_MARKER_INTERVAL, _BLOCK_BYTES = 100 << 10, 1_000_000


class Header(NamedTuple):
    key_class: str
    value_class: str
    codec: Codec | None
    in_blocks: bool
    marker: bytes
    size: int


class _Stream:
    """Reads exactly what is asked for."""

    def __init__(self, file: io.BufferedReader[Any], split: FileSplit) -> None:
        self.file, self._split = file, split

    def read(self, size: int) -> bytes:
        if size < 0:
            raise ValueError
        # A damaged length must not be taken for the size of a buffer.
        too_long = size > BATCH_BYTES and self._split.pin is not None and size > self._split.pin.size
        if too_long or len(data := self.file.read(size)) < size:
            raise DamagedInput(f"{self._split} is a SequenceFile that is cut short")
        return data

    def vint(self) -> int:
        first = self.read(1)
        return read_vint(first + self.read(read_vint(first, 0)[1] - 1), 0)[0]

    def sized(self) -> bytes:
        return self.read(self.vint())


def _read_header(stream: _Stream, split: FileSplit) -> Header:
    if (magic := stream.file.read(len(MAGIC))) != MAGIC:
        raise DamagedInput(f"{split} is not a SequenceFile{' of version 6' * magic.startswith(MAGIC[:3])}")
    key_class, value_class = stream.sized().decode(), stream.sized().decode()
    compressed, in_blocks = stream.read(2)
    codec = output_codec(stream.sized().decode()) if compressed else None
    for _ in range(2 * _INT.unpack(stream.read(4))[0]):  # metadata
        stream.sized()
    return Header(key_class, value_class, codec, bool(in_blocks), stream.read(_MARKER_BYTES), stream.file.tell())


class SequenceReader(FileReader):
    """Gives pairs of Python values. Streaming wants bytes: as Java prints each, or with Bytes left raw."""

    def __init__(self, form: Literal["values", "printed", "raw"] = "values") -> None:
        self._form = form

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for pairs in self.pairs(split, runtime):
            runtime.report.counters["input_records"] += len(pairs)
            yield pairs

    def pairs(self, split: FileSplit, runtime: Runtime) -> Iterator[list[tuple[Any, Any]]]:
        try:
            with open_listed(split, runtime.settings) as file:
                header = _read_header(_Stream(file, split), split)
            key, value = self.decoders(header, split)
            for keys, values in _raw_batches(header, split, runtime):
                yield list(zip(map(key, keys), map(value, values), strict=True))
        except UsageError as error:
            raise InputError(f"cannot read {split}: {error}") from None
        except (ValueError, IndexError, struct.error):
            raise DamagedInput(f"{split} is a SequenceFile that is damaged") from None

    def decoders(self, header: Header, split: FileSplit) -> tuple[Callable[[bytes], Any], Callable[[bytes], Any]]:
        return self._decoder(header.key_class), self._decoder(header.value_class)

    def _decoder(self, name: str) -> Callable[[bytes], Any]:
        writable = writables.named(name)
        is_raw = self._form != "values" and writable.name == "Text"
        read = writables.RAW_TEXT.read if is_raw else writable.read

        def decode(data: bytes) -> Any:
            value, end = read(data, 0)
            if end != len(data):
                raise ValueError
            return value

        if self._form == "values" or is_raw:
            return decode
        if self._form == "raw" and writable.name == "BytesWritable":
            return lambda data: bytes(decode(data))
        return lambda data: writables.java_text(decode(data), single=writable.name == "FloatWritable").encode()


def _raw_batches(header: Header, split: FileSplit, runtime: Runtime) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """The stored keys and values of the split's records."""
    at, stop = max(split.start, header.size), split.start + split.length
    if at >= stop:
        return
    with io.BufferedReader(StoredBytes(split, runtime.settings, at, stop, runtime.report), BATCH_BYTES) as file:
        stream, unpack = _Stream(file, split), partial(_unpack, header.codec, str(split))
        if split.start > header.size and not _skip_past(file, _ESCAPE + header.marker, at, stop):
            return
        after_marker = split.start > header.size
        keys: list[bytes] = []
        values: list[bytes] = []
        held = 0
        while after_marker or file.peek(1):
            if after_marker:
                after_marker = False
                if header.in_blocks:
                    count = stream.vint()
                    sides = [_cut(unpack(stream.sized()), unpack(stream.sized()), count) for _ in range(2)]
                    yield sides[0], sides[1]
                continue
            size, key_size = _LENGTHS.unpack(head := stream.read(_LENGTHS.size))
            if size == -1:
                if head[4:] + stream.read(_MARKER_BYTES - 4) != header.marker:
                    raise ValueError
                if file.tell() - len(_ESCAPE) - _MARKER_BYTES >= stop:
                    break
                after_marker = True
                continue
            if header.in_blocks or not 0 <= key_size <= size:
                raise ValueError
            record = stream.read(size)
            keys.append(record[:key_size])
            values.append(value := unpack(record[key_size:]) if header.codec else record[key_size:])
            if (held := held + key_size + len(value) + _LENGTHS.size) >= BATCH_BYTES:
                yield keys, values
                keys, values, held = [], [], 0
        if keys:
            yield keys, values


def _skip_past(file: io.BufferedReader[Any], marker: bytes, at: int, stop: int) -> bool:
    """False if no marker starts before `stop`. It reads forwards only, as a remote file is one request."""
    tail = b""
    while at - len(tail) < stop and (ahead := file.peek(1)):
        if (found := (tail + ahead).find(marker)) >= 0:
            file.read(found + len(marker) - len(tail))
            return at - len(tail) + found < stop
        at, tail = at + len(ahead), (tail + file.read(len(ahead)))[1 - len(marker) :]
    return False


def _unpack(codec: Codec | None, name: str, data: bytes) -> bytes:
    if not codec:
        raise ValueError
    return unpacking(io.BytesIO(data), codec, name).readall()  # type: ignore[arg-type]


def _cut(sizes: bytes, data: bytes, count: int) -> list[bytes]:
    pieces, at, start = [], 0, 0
    for _ in range(count):
        size, at = read_vint(sizes, at)
        pieces.append(data[start : (start := start + size)])
    if (at, start) != (len(sizes), len(data)):
        raise ValueError
    return pieces


class Layout(NamedTuple):
    key: Writable
    value: Writable
    codec: Codec | None = None
    in_blocks: bool = False

    @classmethod
    def under(cls, properties: Properties, key: Writable, value: Writable, codec: str | None = None) -> Layout:
        """As `SequenceFileOutputFormat` chooses. Given a `codec`, Spark asks for blocks."""
        compress = "mapreduce.output.fileoutputformat.compress"
        kind = "BLOCK" if codec else properties.text(f"{compress}.type", "RECORD").upper()
        if kind not in ("NONE", "RECORD", "BLOCK"):
            raise UsageError(f"bad value {kind!r} for {compress}.type: expected NONE, RECORD or BLOCK")
        if kind == "NONE" or not (codec or properties.flag(compress, False)):
            return cls(key, value)
        chosen = output_codec(codec or properties.text(f"{compress}.codec", "DefaultCodec"))
        if chosen.name == "xz":
            raise UsageError("Hadoop has no xz codec with which to read a SequenceFile")
        return cls(key, value, chosen, kind == "BLOCK")


def write_sequence(layout: Layout, chunks: Chunks, part: PartFile, runtime: Runtime, lazy: bool = False) -> None:
    """The marker comes from the first records, so that the same records make the same bytes.

    With `lazy`, nothing is written if there are no records.
    """
    marker = b""
    for keys, values in _encoded(layout, chunks, _BLOCK_BYTES if layout.in_blocks else _MARKER_INTERVAL):
        runtime.report.counters["output_records"] += len(keys)
        is_first = not marker
        if is_first and lazy and not keys:
            return
        if is_first:
            marker = xxh3_128_digest(b"".join(keys + values))
            part.write(_header(layout) + marker)
        if keys and (layout.in_blocks or not is_first):
            part.write(_ESCAPE + marker)
        if keys and layout.in_blocks:
            part.write(write_vint(len(keys)))
            for side in keys, values:
                for data in b"".join(map(write_vint, map(len, side))), b"".join(side):
                    part.write(write_text(_pack(layout.codec, data)))
        else:
            values = [_pack(layout.codec, value) for value in values] if layout.codec else values
            pairs = zip(keys, values, strict=True)
            part.write(b"".join([_LENGTHS.pack(len(k) + len(v), len(k)) + k + v for k, v in pairs]))


def _header(layout: Layout) -> bytes:
    classes = b"".join(write_text(writables.PACKAGE + side.name) for side in (layout.key, layout.value))
    codec = write_text(f"{writables.PACKAGE}compress.{layout.codec.hadoop_classes[0]}") if layout.codec else b""
    return MAGIC + classes + bytes([bool(layout.codec), layout.in_blocks]) + codec + _INT.pack(0)


def _pack(codec: Codec | None, data: bytes) -> bytes:
    assert codec
    compressor = codec.compressor()
    return bytes(compressor.compress(data) + compressor.flush())


def _encoded(layout: Layout, chunks: Chunks, size: int) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """Batches of about `size` bytes. The last may be empty."""
    keys: list[bytes] = []
    values: list[bytes] = []
    held = 0
    for key, value in records(chunks):
        keys.append(key := _encode(layout.key, key))
        values.append(value := _encode(layout.value, value))
        if (held := held + len(key) + len(value) + _LENGTHS.size) >= size:
            yield keys, values
            keys, values, held = [], [], 0
    yield keys, values


def _encode(writable: Writable, value: Any) -> bytes:
    try:
        if isinstance(value, writable.types) or (writable.name == "Text" and isinstance(value, bytes)):
            return writable.write(value)
    except (struct.error, OverflowError):
        pass
    raise UsageError(
        f"{value!r:.100} does not fit {writable.name}. A SequenceFile has one class of keys and one of values, which "
        "the first record chooses unless saveAsHadoopFile names them"
    )
