"""The bytes of several reads as they cross the network. Ray copies plain bytes least, so a payload is nothing more."""

from collections.abc import Iterable, Iterator, Sequence

import lz4.frame

# The first byte.
_PLAIN, _COMPRESSED = b"\0", b"\1"
# A payload is compressed if so many bytes from its middle shrink to this share.
_SAMPLE_BYTES = 32 << 10
_WORTHWHILE = 0.7


def wrap(pieces: Sequence[bytes]) -> bytes:
    payload = b"".join([_PLAIN, *pieces])
    view = memoryview(payload)
    sample = view[len(view) // 2 :][:_SAMPLE_BYTES]
    if len(sample) == _SAMPLE_BYTES and len(lz4.frame.compress(sample)) < _WORTHWHILE * _SAMPLE_BYTES:
        return b"".join([_COMPRESSED, lz4.frame.compress(view[1:])])
    return payload


def unwrap(payload: bytes, sizes: Iterable[int]) -> Iterator[memoryview]:
    rest = memoryview(payload)[1:]
    if payload.startswith(_COMPRESSED):
        rest = memoryview(lz4.frame.decompress(rest))
    for size in sizes:
        yield rest[:size]
        rest = rest[size:]
