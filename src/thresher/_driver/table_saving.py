"""Saving a dataset of dicts as JSON Lines, CSV or Parquet, in parts that pandas and DuckDB read as one table."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from thresher._driver.saving import check_output, save, write_lines
from thresher._plan.dataset import Dataset
from thresher._plan.runtime import Runtime
from thresher._plan.transform import transform
from thresher._records import Chunks, columns, records
from thresher._storage import output_codec, parquet, tables
from thresher._storage.cells import escape_formula, format_rows, quote_lone
from thresher._storage.commit import PartFile
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._driver import Driver, JobResult

_ROW_GROUP_BYTES = 64 << 20


def _dicts(rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Rows and named tuples count as dicts."""
    for row in rows:
        if isinstance(row, dict):
            yield row
        elif hasattr(row, "asDict"):
            yield row.asDict(recursive=True)
        elif hasattr(row, "_asdict"):
            yield row._asdict()
        elif isinstance(row, Mapping):
            yield dict(row)
        else:
            raise UsageError(f"a table is saved from dicts, but a record is of type {type(row).__name__}: {row!r:.100}")


def _as_json(value: Any) -> Any:
    """What stands in JSON for dates, NumPy values, decimals, UUIDs, sets and groups."""
    if convert := getattr(value, "isoformat", None) or getattr(value, "tolist", None):
        return convert()
    if type(value).__module__ in ("decimal", "uuid"):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise UsageError(f"JSON has no form for a value of type {type(value).__name__}: {value!r:.100}")


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_json).encode


@contextmanager
def _surveyed(
    driver: Driver, dataset: Dataset, survey: Callable[[Chunks, Runtime], Any], properties: Mapping[str, str] | None
) -> Iterator[tuple[Dataset, list[Any]]]:
    """The dataset, stored so that users' functions run once, and what `survey` finds in each partition."""
    stored = transform(dataset, [], name="table")
    stored.cached = True
    try:
        yield stored, driver.run(stored, survey, name="find columns", properties=properties).values
    finally:
        if stored.cache_stage:
            driver.drop(stored.cache_stage)


def save_json_lines(
    driver: Driver,
    dataset: Dataset,
    path: str | os.PathLike[str],
    *,
    codec: str | None = None,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    options: dict[str, Any] = {"part_name": "part-{:05d}.jsonl", "codec": codec, "properties": properties}
    return save(driver, dataset, path, _write_json_lines, name="save JSON Lines", **options)


def _write_json_lines(chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    write_lines(iter([(_to_json(row) for row in _dicts(records(chunks)))]), stream, runtime)


def save_csv(
    driver: Driver,
    dataset: Dataset,
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    delimiter: str = ",",
    header: bool = True,
    codec: str | None = None,
    escape_formulas: bool = True,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    """Every part gets the same header: `columns`, or else every key in the order first seen, which takes a pass."""
    delimiter = tables.check_delimiter(delimiter)

    def run(rows: Dataset, keys: Iterable[Any]) -> JobResult:
        write = partial(_write_csv, list(keys), delimiter, header, escape_formulas)
        part_name = "part-{:05d}.tsv" if delimiter == "\t" else "part-{:05d}.csv"
        return save(driver, rows, path, write, name="save CSV", part_name=part_name, codec=codec, properties=properties)

    if columns is not None:
        return run(dataset, columns)
    check_output(path, driver.settings)
    if codec:
        output_codec(codec)
    with _surveyed(driver, dataset, _keys, properties) as (stored, found):
        return run(stored, dict.fromkeys(chain.from_iterable(found)))


def _keys(chunks: Chunks, runtime: Runtime) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(_dicts(records(chunks)))))


def _write_csv(
    keys: list[Any],
    delimiter: str,
    header: bool,
    escape_formulas: bool,
    chunks: Chunks,
    stream: PartFile,
    runtime: Runtime,
) -> None:
    known, escaped = set(keys), False

    def cell(value: Any) -> Any:
        nonlocal escaped
        if not isinstance(value, str):
            return _to_json(value) if isinstance(value, Iterable) else value
        if not escape_formulas or (text := escape_formula(value)) is value:
            return value
        escaped = True
        return text

    def cells(row: dict[str, Any]) -> list[Any]:
        if not known.issuperset(row):
            raise UsageError(
                f"a record has the key {min(row.keys() - known, key=str)!r}, which is not among the columns"
            )
        return [cell(row.get(key)) for key in keys]

    def lines(rows: Iterable[list[Any]]) -> Iterator[str]:
        formatted = format_rows(rows, delimiter)
        return map(quote_lone, formatted) if len(keys) == 1 else formatted

    if header and keys:
        stream.write(f"{next(lines([list(map(cell, keys))]))}\n".encode())
    write_lines(iter([lines(map(cells, _dicts(records(chunks))))]), stream, runtime)
    if escaped:
        text = "text that a spreadsheet would run as a formula was saved with ' in front (see docs/storage.md)"
        runtime.report.note("warning", topic="formulas", text=text)


def save_parquet(
    driver: Driver,
    dataset: Dataset,
    path: str | os.PathLike[str],
    *,
    schema: Any = None,
    codec: str | None = None,
    properties: Mapping[str, str] | None = None,
) -> JobResult:
    """Every part gets the same pyarrow `schema`, by default one that holds every record, which takes a pass."""
    parquet.require_pyarrow()
    if (compression := (codec or "snappy").lower()) not in parquet.CODECS:
        raise UsageError(f"Parquet has no codec {codec}; there are {', '.join(parquet.CODECS)}")

    def run(rows: Dataset, schema: Any) -> JobResult:
        write = partial(_write_parquet, schema, compression)
        return save(
            driver, rows, path, write, name="save Parquet", part_name="part-{:05d}.parquet", properties=properties
        )

    if schema is not None:
        return run(dataset, schema)
    check_output(path, driver.settings)
    with _surveyed(driver, dataset, _schema, properties) as (stored, found):
        return run(stored, parquet.merge_schemas(found))


def _batches(chunks: Chunks) -> Iterator[list[dict[str, Any]]]:
    return (list(_dicts(column)) for column in columns(chunks))


def _schema(chunks: Chunks, runtime: Runtime) -> Any:
    return parquet.infer_schema(_batches(chunks))


def _write_parquet(schema: Any, codec: str, chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    def counted() -> Iterator[list[dict[str, Any]]]:
        for rows in _batches(chunks):
            runtime.report.counters["output_records"] += len(rows)
            yield rows

    parquet.write_parquet(counted(), stream, schema, codec, min(_ROW_GROUP_BYTES, runtime.workspace.limit))
