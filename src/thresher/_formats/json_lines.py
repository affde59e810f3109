"""JSON Lines: an object on each line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from thresher._core import Column
from thresher._formats.files import FileReader, file_source, reject
from thresher._formats.rows import as_dicts
from thresher._formats.text import write_lines
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, records
from thresher._settings import Settings
from thresher._storage import SPARK, FileSplit, reading, splits
from thresher._storage.commit import PartFile
from thresher._storage.listing import Paths
from thresher.errors import UsageError


class _JsonLinesReader(FileReader):
    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for lines, starts in reading.read_lines(
            split, runtime.settings, SPARK, runtime.report, binary=False, offsets=True
        ):
            assert starts is not None
            yield self._parse(lines, starts, split, runtime)

    def _parse(self, lines: Column, starts: Column, split: FileSplit, runtime: Runtime) -> Iterator[dict[str, Any]]:
        decode, counters = json.JSONDecoder().raw_decode, runtime.report.counters
        for line, start in zip(lines, starts, strict=True):
            try:
                # `json.loads` looks for the blanks around a value with two regular expressions, which is far slower.
                record, end = decode(text := line.strip(" \t"))
                record, problem = (record, "not an object") if end == len(text) else (None, "Extra data")
            except (ValueError, RecursionError) as error:
                record, problem = None, getattr(error, "msg", str(error))
            if type(record) is dict:
                counters["input_records"] += 1
                runtime.position = start
                yield record
            elif line.strip():
                reject(line, start, f"expected one JSON object on each line ({problem})", split, runtime)


def json_lines_source(paths: Paths, settings: Settings, *, min_partitions: int = 1) -> Source:
    """A dict for each line that is not blank."""
    cut = partial(splits.by_size, settings=settings, dialect=SPARK, wanted=min_partitions)
    return file_source(paths, settings, _JsonLinesReader(), cut, SPARK, "jsonLines")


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


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_json).encode


def write_json_lines(chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
    write_lines(iter([(to_json(row) for row in as_dicts(records(chunks)))]), stream, runtime)
