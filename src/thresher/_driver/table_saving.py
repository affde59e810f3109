"""Saving a dataset as JSON Lines, CSV or Parquet, in parts that pandas and DuckDB read as one table.

Every part gets the same columns: those that were named, or else all that a pass over the records finds. Parts that join
an existing table get its columns, in its order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from thresher._driver.saving import Output, as_destination, check_output, hadoop_options, save
from thresher._formats import parquet
from thresher._formats.csv.delimiters import check_delimiter
from thresher._formats.csv.formulas import unescaped_header
from thresher._formats.csv.layout import Options, find_layout
from thresher._formats.csv.writing import Style, write_dicts
from thresher._formats.hive import TABLES, Folders, saved_format
from thresher._formats.json_lines.writing import write_json_lines
from thresher._formats.parquet import inference
from thresher._formats.parquet.reading import open_parquet
from thresher._formats.parquet.writing import ParquetWriter
from thresher._formats.parts import Write
from thresher._formats.rows import Naming, find_keys
from thresher._formats.schema import Type, distinct_names, parse_schema
from thresher._plan.dataset import Dataset
from thresher._plan.runtime import Runtime
from thresher._plan.transform import transform
from thresher._records import Chunks
from thresher._storage import FileSplit, list_files, locate, output_codec, redact
from thresher._storage.commit import Existing
from thresher._storage.factory import store_of
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._driver import Driver, JobResult

# Each column, with its type if one was given.
_Types = dict[Any, Type | None]


def save_json_lines(
    driver: Driver,
    dataset: Dataset,
    output: Output,
    *,
    columns: Sequence[str] | None = None,
    schema: Any = None,
    codec: str | None = None,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    """With neither `columns` nor `schema`, each record keeps its own keys."""
    types = _declared(columns, schema)
    _check_names_are_str(types or (), "JSON")
    with _Saving(driver, dataset, output, types, "jsonl", properties) as saving:
        saving.existing_parts()
        return saving.run(partial(write_json_lines, types, saving.in_folders), "JSON Lines", codec=codec)


def save_csv(
    driver: Driver,
    dataset: Dataset,
    output: Output,
    *,
    columns: Sequence[str] | None = None,
    schema: Any = None,
    delimiter: str = ",",
    header: bool = True,
    codec: str | None = None,
    escape_formulas: bool = True,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    delimiter, types = check_delimiter(delimiter), _declared(columns, schema)
    if codec:
        output_codec(codec)
    with _Saving(driver, dataset, output, types, "tsv" if delimiter == "\t" else "csv", properties) as saving:
        first_row = _existing_first_row(saving, delimiter)
        if first_row and not header and types is None:
            raise saving.cannot_join("with no header, only `columns` or `schema` can tell the order of its columns")
        if types is None:
            types = dict.fromkeys(distinct_names(list(dict.fromkeys(chain.from_iterable(saving.survey(find_keys))))))
        saving.check_columns(types)
        names = {str(name): name for name in types if name not in saving.in_folders}
        if first_row and header:
            saving.check_among(names, first_row)
            types = {names.get(name, name): None for name in first_row} | types
        elif first_row and (len(first_row) != len(names) or set(first_row) == set(names)):
            raise saving.cannot_join(f"it starts with {first_row!r:.200}, not with {len(names)} values")
        write = partial(write_dicts, types, saving.in_folders, header, Style(delimiter, escape_formulas))
        return saving.run(write, "CSV", codec=codec, side_files=True)


def _existing_first_row(saving: _Saving, delimiter: str) -> list[str] | None:
    settings = saving.driver.settings
    for part in saving.existing_parts():
        if layout := find_layout(part, settings, Options(delimiter)):
            return unescaped_header(layout.header, part, settings)
    return None


def save_parquet(
    driver: Driver,
    dataset: Dataset,
    output: Output,
    *,
    columns: Sequence[str] | None = None,
    schema: Any = None,
    codec: str | None = None,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    parquet.require_pyarrow()
    if (compression := (codec or "snappy").lower()) not in parquet.CODECS:
        raise UsageError(f"Parquet has no codec {codec}; there are {', '.join(parquet.CODECS)}")
    declared = _declared(columns, schema)
    arrow_schema = schema if _is_pyarrow(schema) else None
    with _Saving(driver, dataset, output, declared, "parquet", properties) as saving:
        for part in saving.existing_parts():
            with open_parquet(part, driver.settings) as file:
                if existing := _declared(None, arrow := file.schema_arrow):
                    saving.check_among([name for name in declared or () if name not in saving.in_folders], existing)
                    in_folders = {name: (declared or {}).get(name) for name in saving.in_folders}
                    declared, arrow_schema = in_folders | existing, arrow
                    break
        found: dict[Any, Type] = {}
        if declared is None or any(kind is None or kind.has("timestamp") for kind in declared.values()):
            found = inference.settle_types(saving.survey(inference.find_types))
        types = found if declared is None else inference.completed(declared, found)
        _check_names_are_str(types, "Parquet")
        saving.check_columns(types)
        return saving.run(ParquetWriter(types, arrow_schema, saving.in_folders, compression), "Parquet")


def _is_pyarrow(schema: Any) -> bool:
    return type(schema).__module__.startswith("pyarrow")


def _declared(columns: Sequence[str] | None, schema: Any) -> _Types | None:
    if columns is not None and schema is not None:
        raise UsageError("give either `columns` or `schema`, which names the columns too")
    if _is_pyarrow(schema):
        from thresher._formats.parquet.types import types_of

        distinct_names(schema.names)
        return dict(types_of(schema))
    if (names := schema if isinstance(schema, list | tuple) else columns) is not None:
        return dict.fromkeys(distinct_names(names))
    return None if schema is None else dict(parse_schema(schema).fields)


def _check_names_are_str(names: Iterable[Any], format: str) -> None:
    for name in names:
        if not isinstance(name, str):
            raise UsageError(f"in {format} the name of a column is a str, so the key {name!r:.100} cannot be one")


class _Saving:
    """What the formats share. A taken output is refused before any work is done."""

    def __init__(
        self,
        driver: Driver,
        dataset: Dataset,
        output: Output,
        names: Iterable[Any] | None,
        suffix: str,
        properties: Mapping[str, str] | None,
    ) -> None:
        self.driver, self._suffix, self._properties = driver, suffix, properties
        self._destination = as_destination(output)
        self.in_folders = self._destination.partition_by
        self._given = dataset
        self._dataset = dataset if names is None else transform(dataset, [Naming(list(names))], name="table")
        check_output(output, driver.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._dataset is not self._given and self._dataset.cache_stage:
            self.driver.drop(self._dataset.cache_stage)

    def survey(self, find: Callable[[Chunks, Runtime], Any]) -> list[Any]:
        """What `find` gives for each partition. The records are stored, so that users' functions run once."""
        self._dataset = transform(self._dataset, [], name="table")
        self._dataset.cached = True
        return self.driver.run(self._dataset, find, name="find columns", properties=self._properties).values

    def existing_parts(self) -> list[FileSplit]:
        """The files that the new ones will join, once it is clear that they have this format and these folders."""
        path, existing, partition_by = self._destination
        location, settings = locate(path), self.driver.settings
        joins = existing is Existing.APPEND or (existing is Existing.REPLACE_FOLDERS and partition_by)
        if not joins or not store_of(location, settings).entry(location):
            return []
        listed = list_files([location], settings, TABLES._replace(comma_lists=False))
        parts, folders = (
            [FileSplit.all_of(file) for file in listed if file.size],
            Folders([location], comma_lists=False),
        )
        for part in parts:
            if saved_format(part) not in (None, self._suffix):
                raise self.cannot_join(f"{part} is not a .{self._suffix} file")
            if (theirs := tuple(folders.texts(part))) != partition_by:
                raise self.cannot_join(f"it is partitioned by {list(theirs)}, not by {list(partition_by)}")
        return parts

    def cannot_join(self, reason: str) -> UsageError:
        return UsageError(f"cannot add to the table {redact(locate(self._destination.path))}: {reason}")

    def check_among(self, names: Iterable[str], existing: Iterable[str]) -> None:
        existing = list(existing)
        if new := [name for name in names if name not in existing]:
            raise self.cannot_join(f"it has no column {new[0]!r}, only {existing!r:.500}")

    def check_columns(self, types: Mapping[Any, object]) -> None:
        """A table with no columns at all has no rows, or its writer will say so."""
        if types and (missing := [name for name in self.in_folders if name not in types]):
            raise UsageError(f"there is no column {missing[0]!r} to partition by; there are {list(types)!r:.500}")
        if types and all(name in self.in_folders for name in types):
            raise UsageError("cannot partition by every column, as nothing would be left for the files")

    def run(self, write: Write, name: str, **options: Any) -> JobResult:
        options |= {"name": f"save {name}", "part_name": "part-{:05d}." + self._suffix, "properties": self._properties}
        options = hadoop_options(self.driver.settings.hadoop, is_text=False) | options
        return save(self.driver, self._dataset, self._destination, write, **options)
