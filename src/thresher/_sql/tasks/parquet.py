"""Rows of a schema from and to Parquet, through the engine's own reader and writer."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from thresher import _core
from thresher._core import Column
from thresher._formats.files import FileReader
from thresher._formats.parquet.writing import ParquetWriter
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, columns
from thresher._records.chunks import LazyRecords
from thresher._sql.tasks.files import FolderColumns
from thresher._sql.tasks.rows import as_rows, conform, fields_of, in_utc
from thresher._sql.tasks.schemas import renamed, stored_type
from thresher._storage import FileSplit
from thresher._storage.commit import PartFile
from thresher.errors import InputError

# The kinds of column that a type's values may be stored as. Reading any other as that type would lose them.
_READABLE = {"int": ("byte", "short", "integer", "long"), "float": ("float", "double"), "str": ("string",)}


def numbered(count: int) -> list[str]:
    """Names for columns that cross to or from Sail, whose own may repeat or hold any character."""
    return [f"c{at}" for at in range(count)]


class _Rows(LazyRecords):
    form = "row"

    def __init__(self, dicts: LazyRecords, reader: "ParquetRows", split: FileSplit, constants: list[Any]) -> None:
        self._dicts, self._reader, self._split, self._constants = dicts, reader, split, constants
        self.names = reader.names

    def __len__(self) -> int:
        return len(self._dicts)

    def field(self, at: int) -> Column:
        schema = self._reader.schema
        if at >= len(schema):
            return _core.repeat(self._constants[at - len(schema)], len(self))
        name, kind = self._reader.stored_names[at].lower(), schema[at].dataType
        if name not in (present := [each.lower() for each in self._dicts.names]):
            return _core.repeat(None, len(self))
        (values,) = self._dicts.fields([present.index(name)])
        found = (values.children[0] if values.kind == "optional" else values).kind
        if found in _READABLE and kind.typeName() not in _READABLE[found]:
            raise InputError(f"the column {name!r} of {self._split} holds {found} values, not {kind.simpleString()}")
        return conform(values, kind, stored=True)


class ParquetRows(FileReader):
    def __init__(self, dicts: FileReader, schema: Any, stored_names: Sequence[str], folders: FolderColumns) -> None:
        self._dicts, self.schema, self.stored_names, self._folders = dicts, schema, stored_names, folders
        self.names = [*schema.names, *folders.schema.names]

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        constants = self._folders.values(split)
        for dicts in self._dicts.read(split, runtime):
            assert isinstance(dicts, LazyRecords)
            yield _Rows(dicts, self, split, constants)


class RowWriter:
    def __init__(
        self, schema: Any, names: Sequence[str], in_folders: Sequence[str], codec: str, **options: Any
    ) -> None:
        """The columns are stored under `names`."""
        self._schema = renamed(schema, names)
        self._kept = [at for at, name in enumerate(names) if name not in in_folders]
        types = stored_type(self._schema).fields
        self._writer = ParquetWriter({names[at]: types[names[at]] for at in self._kept}, None, (), codec, **options)

    def __call__(self, chunks: Chunks, part: PartFile, runtime: Runtime) -> None:
        def stored(rows: Column) -> Column:
            fields, schema = fields_of(rows, len(self._schema)), self._schema
            kept = [in_utc(fields[at], schema[at].dataType) for at in self._kept]
            return as_rows([schema.names[at] for at in self._kept], kept, len(rows))

        batches = map(stored, columns(chunks))
        # Of the empty partitions, only the first gets a file.
        if (first := list(islice(batches, 1))) or not runtime.partition:
            self._writer(chain(first, batches), part, runtime)
