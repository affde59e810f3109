"""Reading the pickle files that PySpark itself has written.

Each is an uncompressed Hadoop SequenceFile with no keys. A value is a `byte[][]` in Java's serialization, and each of
its arrays is a pickled list of records.
"""

import io
import pickle
from collections.abc import Callable, Iterator
from typing import Any

from thresher._records import ResultIterable
from thresher._records.row import Row, named_row

MAGIC = b"SEQ\x06"
# The classes of keys and values, no compression of either kind, and no metadata.
_HEADER = b"\x21org.apache.hadoop.io.NullWritable\x22org.apache.hadoop.io.BytesWritable" + bytes(6)
_SYNC_BYTES = 16
_JAVA_STREAM = b"\xac\xed\x00\x05"
_NEW_ARRAY_OF_NEW_CLASS, _NEW_ARRAY_OF_KNOWN_CLASS = b"\x75\x72", b"\x75\x71"


class _Group(ResultIterable[Any]):
    __slots__ = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._values = state["data"]


_PYSPARKS_OWN = {
    ("pyspark.sql.types", "Row"): Row,
    ("pyspark.sql.types", "_create_row"): lambda fields, values: named_row(list(fields), values),
    ("pyspark.resultiterable", "ResultIterable"): _Group,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("pyspark.cloudpickle"):
            module = module.removeprefix("pyspark.")
        return _PYSPARKS_OWN.get((module, name)) or super().find_class(module, name)


class NotPickles(Exception):
    """The file is some other kind of SequenceFile, or is damaged."""


def read_batches(file: io.BufferedReader, read: Callable[[int], bytes]) -> Iterator[list[Any]]:
    """The lists of records in a file that has been read up to the end of `MAGIC`. `read` raises if it falls short."""
    if file.read(len(_HEADER)) != _HEADER:
        raise NotPickles
    sync = read(_SYNC_BYTES)
    while file.peek(1):
        if (length := _number(read(4))) == -1:
            if read(_SYNC_BYTES) != sync:
                raise NotPickles
        elif length < 4 or _number(read(4)) or _number(read(4)) != length - 4:
            raise NotPickles
        else:
            yield from (_Unpickler(io.BytesIO(array)).load() for array in _arrays(read(length - 4)))


def _number(data: bytes) -> int:
    return int.from_bytes(data, "big", signed=True)


def _arrays(value: bytes) -> Iterator[bytes]:
    stream = io.BytesIO(value)

    def length_of_array() -> int:
        if (tags := stream.read(2)) == _NEW_ARRAY_OF_NEW_CLASS:
            stream.read(_number(stream.read(2)) + 13)  # the class's name, version and flags; no fields or parent
        elif tags == _NEW_ARRAY_OF_KNOWN_CLASS:
            stream.read(4)
        else:
            raise NotPickles
        return _number(stream.read(4))

    if stream.read(len(_JAVA_STREAM)) != _JAVA_STREAM:
        raise NotPickles
    for _ in range(length_of_array()):
        yield stream.read(length_of_array())
