"""Parquet files, through pyarrow."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from thresher._extras import require
from thresher._formats.files import FileReader, file_source
from thresher._formats.rows import as_dicts
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, columns
from thresher._settings import Settings
from thresher._storage import SPARK, splits
from thresher._storage.commit import PartFile
from thresher._storage.factory import store_of
from thresher._storage.listing import Paths
from thresher._storage.splits import FileSplit
from thresher._storage.stores import is_local
from thresher._storage.streams import StoredBytes
from thresher.errors import InputError, ThresherError, UsageError

CODECS = ("snappy", "zstd", "gzip", "brotli", "lz4", "none")
_BATCH_ROWS = 4096
_ROW_GROUP_BYTES = 64 << 20
_PARQUET = SPARK._replace(unpacks=(), min_split=16 << 20)


def require_pyarrow() -> None:
    require("pyarrow", "parquet", "Parquet")


class _Seekable(io.RawIOBase):
    """A remote file of which each read is one ranged request."""

    def __init__(self, path: str, settings: Settings) -> None:
        entry = store_of(path, settings).entry(path)
        self._path, self._settings, self._size, self._position = path, settings, entry.size if entry else 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)[: max(0, self._size - self._position)]
        with StoredBytes(self._path, self._settings, self._position, self._position + len(view)) as stream:
            done = 0
            while done < len(view):
                done += stream.readinto(view[done:])
        self._position += done
        return done


def read_parquet(split: FileSplit, settings: Settings, columns: Sequence[str] | None) -> Iterator[list[dict[str, Any]]]:
    """The rows of the row groups whose middle lies in the split."""
    import pyarrow
    import pyarrow.parquet

    try:
        source = pyarrow.OSFile(split.path) if is_local(split.path) else _Seekable(split.path, settings)
        with source, pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as file:
            names = file.schema_arrow.names
            if missing := [column for column in columns or () if column not in names]:
                raise InputError(f"{split} has no column {missing[0]!r}; there are {', '.join(names)}")
            for group in _row_groups(file.metadata, split):
                for batch in file.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False):
                    yield batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"cannot read {split} as Parquet: {error}") from None


def _row_groups(metadata: Any, split: FileSplit) -> Iterator[int]:
    """Row groups are taken to lie end to end, as some writers record wrong offsets."""
    start = 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        size = sum(group.column(column).total_compressed_size for column in range(group.num_columns))
        if split.start <= start + size // 2 < split.start + split.length:
            yield index
        start += size


@contextmanager
def _fitting() -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OverflowError) as error:
        raise ThresherError(f"the records do not fit Parquet's typed columns: {error}") from None


def infer_schema(batches: Iterable[list[dict[str, Any]]]) -> Any:
    """Every key that occurs, with a type that holds all its values."""
    import pyarrow

    schema = pyarrow.schema([])
    for rows in batches:
        with _fitting():
            found = pyarrow.schema(pyarrow.array(rows).type)
        schema = merge_schemas([schema, found])
    return schema


def merge_schemas(schemas: Sequence[Any]) -> Any:
    import pyarrow

    with _fitting():
        return pyarrow.unify_schemas([pyarrow.schema([]), *schemas], promote_options="permissive")


def _refuse_rounding(values: list[Any], kind: Any, name: str) -> None:
    """pyarrow drops a float's fraction, or a datetime's time, without a word if its column has no room for that."""
    from pyarrow import types

    if types.is_struct(kind):
        for field in kind:
            if types.is_nested(field.type) or types.is_integer(field.type) or types.is_date(field.type):
                key = field.name
                _refuse_rounding([each.get(key) for each in values if isinstance(each, dict)], field.type, key)
    elif types.is_list(kind) or types.is_large_list(kind):
        _refuse_rounding([item for each in values if each is not None for item in each], kind.value_type, name)
    elif (types.is_integer(kind) or types.is_date(kind)) and not set(map(type, values)) <= {int, date, type(None)}:
        for value in values:
            if isinstance(value, datetime) or (isinstance(value, float | Decimal) and value % 1):
                raise ThresherError(f"the column {name!r} is of type {kind}, which cannot hold {value!r}")


def write_parquet(
    batches: Iterable[list[dict[str, Any]]], stream: Any, schema: Any, codec: str, group_bytes: int
) -> None:
    """Holds about `group_bytes` of rows at a time."""
    import pyarrow
    import pyarrow.parquet

    names = set(schema.names)
    pending: list[Any] = []
    with _fitting(), pyarrow.parquet.ParquetWriter(stream, schema, compression=codec) as writer:
        held = 0
        for rows in batches:
            if unknown := set().union(*rows) - names:
                raise UsageError(f"a record has the key {min(unknown, key=str)!r}, which the schema lacks")
            pending.append(pyarrow.RecordBatch.from_pylist(rows, schema))
            _refuse_rounding(rows, pyarrow.struct(schema), "")
            held += pending[-1].nbytes
            if held >= group_bytes:
                writer.write_table(pyarrow.Table.from_batches(pending))
                pending, held = [], 0
        if pending:
            writer.write_table(pyarrow.Table.from_batches(pending))


class _ParquetReader(FileReader):
    def __init__(self, columns: Sequence[str] | None) -> None:
        self._columns = columns

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for rows in read_parquet(split, runtime.settings, self._columns):
            runtime.report.counters["input_records"] += len(rows)
            yield rows
        runtime.report.counters["input_bytes"] += split.length


def parquet_source(
    paths: Paths, settings: Settings, *, min_partitions: int = 1, columns: Sequence[str] | None = None
) -> Source:
    require_pyarrow()
    cut = partial(splits.by_size, settings=settings, dialect=_PARQUET, wanted=min_partitions, divisible=lambda _: True)
    return file_source(paths, settings, _ParquetReader(columns), cut, _PARQUET, "parquet")


def _batches(chunks: Chunks) -> Iterator[list[dict[str, Any]]]:
    return (list(as_dicts(column)) for column in columns(chunks))


def find_schema(chunks: Chunks, runtime: Runtime) -> Any:
    return infer_schema(_batches(chunks))


def write_part(schema: Any, codec: str, chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    def counted() -> Iterator[list[dict[str, Any]]]:
        for rows in _batches(chunks):
            runtime.report.counters["output_records"] += len(rows)
            yield rows

    write_parquet(counted(), stream, schema, codec, min(_ROW_GROUP_BYTES, runtime.workspace.limit))
