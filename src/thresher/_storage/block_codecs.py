"""Hadoop's framing for Snappy and LZ4, which is not that of their own tools, and has no checksum.

A block is its plain length and then chunks, each a packed length and that many bytes. Lengths are big-endian int32.
"""

import io
import struct
from typing import Any

from thresher._storage.failures import DamagedInput
from thresher.errors import InputError

_LENGTH = struct.Struct(">I")
# Hadoop reads into buffers of 256 KiB, which must hold a chunk even if it did not shrink.
_BLOCK_BYTES = 192 << 10
_LARGEST_CHUNK = 64 << 20
_MOST_EXPANSION = 256
# How the files of the codecs' own tools start.
_OTHER_FRAMES = (b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18", b"\xff\x06\x00\x00", b"\x82SNA")


class BlockCompressor:
    def __init__(self, codec: str) -> None:
        self._codec, self._pending, self._started = codec, bytearray(), False

    def compress(self, data: bytes | memoryview) -> bytes:
        self._pending += data
        return self._pack(len(self._pending) // _BLOCK_BYTES * _BLOCK_BYTES)

    def flush(self) -> bytes:
        return self._pack(len(self._pending)) if self._pending or self._started else _LENGTH.pack(0)

    def _pack(self, count: int) -> bytes:
        import cramjam

        pieces: list[bytes] = []
        for start in range(0, count, _BLOCK_BYTES):
            plain = bytes(self._pending[start : start + _BLOCK_BYTES])
            if self._codec == "snappy":
                packed = bytes(cramjam.snappy.compress_raw(plain))
            else:
                packed = bytes(cramjam.lz4.compress_block(plain, store_size=False))
            pieces += _LENGTH.pack(len(plain)), _LENGTH.pack(len(packed)), packed
            self._started = True
        del self._pending[:count]
        return b"".join(pieces)


class BlockReader(io.RawIOBase):
    def __init__(self, source: io.RawIOBase, codec: str, name: str) -> None:
        self._source, self._codec, self._name = io.BufferedReader(source), codec, name
        self._left = 0  # of the block's plain bytes
        self._plain = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._plain and (self._left or self._start_block()):
            self._plain = self._chunk()
        count = min(len(buffer), len(self._plain))
        buffer[:count], self._plain = self._plain[:count], self._plain[count:]
        return count

    def _start_block(self) -> bool:
        """False at the end of the file. A stream may end with an empty block."""
        for _ in range(3):
            if not self._source.peek(1):
                return False
            if (head := self._read(_LENGTH.size)) in _OTHER_FRAMES:
                raise InputError(f"{self._name} has the {self._codec} tool's framing, not Hadoop's; unpack it first")
            if left := _LENGTH.unpack(head)[0]:
                self._left = left
                return True
        raise DamagedInput(f"{self._name} is damaged: it has zeros where {self._codec} data should start")

    def _chunk(self) -> memoryview:
        import cramjam

        size, count = _LENGTH.unpack(self._read(_LENGTH.size))[0], 0
        if 0 < size <= _LARGEST_CHUNK:
            packed, plain = self._read(size), bytearray(min(self._left, size * _MOST_EXPANSION, _LARGEST_CHUNK))
            try:
                if self._codec == "snappy":
                    count = cramjam.snappy.decompress_raw_into(packed, plain)
                else:
                    count = cramjam.lz4.decompress_block_into(packed, plain, len(plain))
            except cramjam.DecompressionError:
                count = 0
        if not count:
            raise DamagedInput(f"{self._name} is damaged, or is not Hadoop's {self._codec} data")
        self._left -= count
        return memoryview(plain)[:count]

    def _read(self, size: int) -> bytes:
        if len(data := self._source.read(size)) < size:
            raise DamagedInput(f"{self._name} is cut short: its {self._codec} data has no end")
        return data

    def close(self) -> None:
        self._source.close()
        super().close()
