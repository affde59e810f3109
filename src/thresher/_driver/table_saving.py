"""Saving a dataset of dicts as JSON Lines, CSV or Parquet, in parts that pandas and DuckDB read as one table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from thresher._driver.saving import check_output, save
from thresher._formats import parquet
from thresher._formats.csv.layout import check_delimiter
from thresher._formats.csv.writing import find_keys, write_csv
from thresher._formats.json_lines import write_json_lines
from thresher._plan.dataset import Dataset
from thresher._plan.runtime import Runtime
from thresher._plan.transform import transform
from thresher._records import Chunks
from thresher._storage import output_codec
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._driver import Driver, JobResult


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
    return save(driver, dataset, path, write_json_lines, name="save JSON Lines", **options)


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
    delimiter = check_delimiter(delimiter)

    def run(rows: Dataset, keys: Iterable[Any]) -> JobResult:
        write = partial(write_csv, list(keys), delimiter, header, escape_formulas)
        part_name = "part-{:05d}.tsv" if delimiter == "\t" else "part-{:05d}.csv"
        return save(driver, rows, path, write, name="save CSV", part_name=part_name, codec=codec, properties=properties)

    if columns is not None:
        return run(dataset, columns)
    check_output(path, driver.settings)
    if codec:
        output_codec(codec)
    with _surveyed(driver, dataset, find_keys, properties) as (stored, found):
        return run(stored, dict.fromkeys(chain.from_iterable(found)))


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
        write = partial(parquet.write_part, schema, compression)
        return save(
            driver, rows, path, write, name="save Parquet", part_name="part-{:05d}.parquet", properties=properties
        )

    if schema is not None:
        return run(dataset, schema)
    check_output(path, driver.settings)
    with _surveyed(driver, dataset, parquet.find_schema, properties) as (stored, found):
        return run(stored, parquet.merge_schemas(found))
