"""Reading the pickle files that PySpark itself has written.

Each is a Hadoop SequenceFile with no keys. A value is a `byte[][]` in Java's serialization, and each of
its arrays is a pickled list of records.
"""

import io
import pickle
from collections.abc import Callable, Iterator
from typing import Any

from thresher._formats.hadoop import sequence
from thresher._formats.hadoop.writables import PACKAGE
from thresher._plan.runtime import Runtime
from thresher._records import ResultIterable
from thresher._records.row import Row, named_row
from thresher._storage import FileSplit
from thresher._storage.failures import DamagedInput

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


class _Reader(sequence.SequenceReader):
    def decoders(
        self, header: sequence.Header, split: FileSplit
    ) -> tuple[Callable[[bytes], Any], Callable[[bytes], Any]]:
        if (header.key_class, header.value_class) != (f"{PACKAGE}NullWritable", f"{PACKAGE}BytesWritable"):
            raise DamagedInput(f"{split} was not written by saveAsPickleFile; sequenceFile reads such a SequenceFile")
        key, value = super().decoders(header, split)
        return key, lambda data: list(_arrays(value(data)))


def read_batches(split: FileSplit, runtime: Runtime) -> Iterator[list[Any]]:
    for pairs in _Reader().pairs(split, runtime):
        yield from (_Unpickler(io.BytesIO(array)).load() for _, arrays in pairs for array in arrays)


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
            raise ValueError
        return _number(stream.read(4))

    if stream.read(len(_JAVA_STREAM)) != _JAVA_STREAM:
        raise ValueError
    for _ in range(length_of_array()):
        yield stream.read(length_of_array())
