"""What the readers of DataFrames share: columns from the names of folders, and rows that do not fit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pyspark.sql import types as t

from thresher import _core
from thresher._core import Column
from thresher._formats.files import FileReader
from thresher._formats.hive import Folders
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass
from thresher._records import Chunks, columns
from thresher._sql.tasks import texts
from thresher._sql.tasks.rows import as_rows, fields_of
from thresher._storage import Dialect, FileSplit, reading
from thresher.errors import InputError


class FolderColumns(NamedTuple):
    """Those of `day=.../` folders, which come after a file's own."""

    folders: Folders | None
    schema: Any

    def values(self, split: FileSplit) -> list[Any]:
        found = self.folders.texts(split) if self.folders else {}
        pairs = ((found.get(field.name), field.dataType) for field in self.schema)
        return [None if text is None else texts.parser(kind, texts.Spelling())(text) for text, kind in pairs]


class Malformed(NamedTuple):
    """What becomes of a line that does not fit the schema."""

    mode: str  # permissive, dropmalformed or failfast
    column: str  # where the line itself goes, if the schema has that column

    def parsed_fields(self, schema: Any) -> Any:
        return t.StructType([field for field in schema if field.name != self.column])

    def rows(self, schema: Any, parsed: Iterator[tuple[list[Any], str | None]]) -> list[Column]:
        """The schema's fields, given the values of its `parsed_fields`, each with its line if that was malformed."""
        at, kept = schema.names.index(self.column) if self.column in schema.names else None, []
        for values, line in parsed:
            if line is not None and self.mode == "failfast":
                raise InputError(f"a record is malformed, and the mode is FAILFAST: {line!r:.200}")
            if line is None or self.mode == "permissive":
                kept.append(tuple(values if at is None else [*values[:at], line, *values[at:]]))
        return fields_of(Column(kept), len(schema)) if kept else []


class LineFormat:
    """CSV or JSON, as Spark reads it."""

    whole_files = False  # whether a record may span lines

    def records(self, lines: Iterator[Column], starts_file: bool) -> Iterator[Column]:
        """The texts of the records, without headers."""
        raise NotImplementedError

    def infer(self, texts: Iterator[Column]) -> Any:
        """A type for them all, with void where there were only nulls."""
        raise NotImplementedError

    def merge(self, found: Sequence[Any]) -> Any:
        """The schema, given what `infer` found in each partition."""
        raise NotImplementedError

    def parse(self, texts: Column, schema: Any) -> list[Column]:
        """The fields, or nothing if no record is left."""
        raise NotImplementedError


class RecordTexts(FileReader):
    def __init__(self, form: LineFormat, dialect: Dialect, encoding: str | None) -> None:
        self._form, self._dialect, self._encoding = form, dialect, encoding

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        settings = runtime.settings
        if self._encoding:
            settings = type(settings)({**settings.values, "thresher.encoding": self._encoding})
        found = reading.read_lines(split, settings, self._dialect, runtime.report, binary=False, offsets=False)
        for batch in self._form.records((lines for lines, _ in found), not split.start):
            runtime.report.counters["input_records"] += len(batch)
            yield batch


class LineRows(FileReader):
    def __init__(self, texts: RecordTexts, form: LineFormat, schema: Any, folders: FolderColumns) -> None:
        self._texts, self._form, self._schema, self._folders = texts, form, schema, folders

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        constants, names = self._folders.values(split), [*self._schema.names, *self._folders.schema.names]
        for batch in columns(self._texts.read(split, runtime)):
            if fields := self._form.parse(batch, self._schema):
                count = len(fields[0])
                yield as_rows(names, [*fields, *(_core.repeat(value, count) for value in constants)], count)


class ParseTexts(Pass):
    """For an RDD of texts."""

    def __init__(self, form: LineFormat, schema: Any) -> None:
        self._form, self._schema = form, schema

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        for batch in columns(chunks):
            if fields := self._form.parse(batch, self._schema):
                yield as_rows(self._schema.names, fields, len(fields[0]))


def infer(form: LineFormat, chunks: Chunks, runtime: Runtime) -> Any:
    return form.infer(columns(chunks))
