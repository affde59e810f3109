"""Reading JSON Lines as dicts. Every record is what `json.loads` gives for its line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from thresher._core import Column
from thresher._formats.files import FileReader, file_source, reject
from thresher._formats.hive import TABLES, Folders
from thresher._formats.text import setting_aside
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._settings import Settings
from thresher._storage import FileSplit, InputFile, reading, splits
from thresher._storage.listing import Paths

_decode = json.JSONDecoder().raw_decode


class _JsonLinesReader(FileReader):
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        for lines, starts in reading.read_lines(
            split,
            runtime.settings,
            TABLES,
            runtime.report,
            binary=False,
            offsets=True,
            set_aside=setting_aside(runtime),
        ):
            assert starts is not None
            yield self._parse(lines, starts, split, runtime)

    def _parse(self, lines: Column, starts: Column, split: FileSplit, runtime: Runtime) -> Iterator[dict[str, Any]]:
        counters, constants = runtime.report.counters, self._folders.values(split).items()
        for line, start in zip(lines, starts, strict=True):
            try:
                # `json.loads` looks for the blanks around a value with two regular expressions, which is far slower.
                record, end = _decode(text := line.strip(" \t"))
                record, problem = (record, "not an object") if end == len(text) else (None, "Extra data")
            except (ValueError, RecursionError) as error:
                record, problem = None, getattr(error, "msg", str(error))
            if type(record) is dict:
                counters["input_records"] += 1
                runtime.position = start
                for name, value in constants:
                    record.setdefault(name, value)
                yield record
            elif line.strip():
                reject(line, start, f"expected one JSON object on each line ({problem})", split, runtime)


def json_lines_source(paths: Paths, settings: Settings, *, min_partitions: int = 1) -> Source:
    """A dict for each line that is not blank."""
    folders = Folders(paths)

    def cut(files: list[InputFile]) -> list[FileSplit]:
        folders.survey(files)
        return splits.by_size(files, settings, TABLES, min_partitions)

    return file_source(paths, settings, _JsonLinesReader(folders), cut, TABLES, "jsonLines")
