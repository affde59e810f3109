"""Writing records as JSON Lines that any reader accepts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from thresher import _core
from thresher._core import Column, RecordType
from thresher._core.tables import json_text, json_texts
from thresher._formats.hive import guess_value
from thresher._formats.rows import Batch, as_dicts, table_batches
from thresher._formats.schema import Type
from thresher._formats.text import write_lines
from thresher._formats.values import Misfit, plain
from thresher._plan.runtime import Runtime
from thresher._records import Chunk, Chunks
from thresher._records.chunks import decoded
from thresher._storage.commit import PartFile


def _convert(value: Any) -> Any:
    """What stands in JSON for a value that it lacks."""
    if (simple := plain(value)) is not value:
        return simple
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise Misfit(value, f"JSON's keys are strings, so {key!r:.100} would come back changed")
            to_json(key)
        return dict(value)
    if isinstance(value, float):
        raise Misfit(value, "JSON has no form for NaN or infinity, so map them to None or to text")
    if isinstance(value, str):
        raise Misfit(value, "half of a surrogate pair has no UTF-8")
    if isinstance(value, tuple | set | frozenset):
        return list(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Decimal) or type(value).__module__ == "uuid":
        return str(value)
    raise Misfit(value, f"JSON has no form for a value of type {type(value).__name__}")


def to_json(value: Any) -> str:
    """Raises Misfit."""
    return json_text(value, _convert)


def to_json_column(values: Column) -> Column:
    """Raises Misfit, perhaps for a placeholder."""
    return json_texts(values, _convert)


def write_json_lines(
    types: Mapping[str, Type | None] | None,
    in_folders: Sequence[str],
    chunks: Chunks,
    stream: PartFile,
    runtime: Runtime,
) -> None:
    """With `types`, every line has just those keys, in that order. Those `in_folders` are left out if they can be."""
    if types is not None:
        chunks = (_with_types(batch, types) for batch in table_batches(chunks))
    write_lines((_lines(chunk, in_folders) for chunk in decoded(chunks)), stream, runtime)


def _with_types(batch: Batch, types: Mapping[str, Type | None]) -> Column:
    batch.check_keys(types)
    return _core.records(RecordType("dict", list(types)), [batch.typed(name, kind) for name, kind in types.items()])


def _name_tells(value: Any) -> bool:
    """Whether a reader gets from a folder's name what it would get from the value's JSON."""
    if isinstance(value, str):
        return guess_value(value) == value
    return value is None or type(value) is date or (type(value) is int and guess_value(str(value)) == value)


def _lines(chunk: Chunk, in_folders: Sequence[str]) -> Chunk:
    if isinstance(chunk, Column) and chunk and (names := chunk.names) and len(set(names)) == len(names):
        fields = dict(zip(names, chunk.children, strict=True))
        kept = [name for name in names if name not in in_folders or not _name_tells(fields[name][0])]
        # A folder's rows have one value, but 1 and "1" share a folder.
        if kept and all(fields[name].kind != "any" for name in in_folders if name in fields):
            try:
                return to_json_column(_core.records(RecordType("dict", kept), [fields[name] for name in kept]))
            except Misfit:
                pass
    return _one_by_one(chunk, in_folders)


def _one_by_one(chunk: Chunk, in_folders: Sequence[str]) -> Iterator[str]:
    for record in as_dicts(chunk):
        row = record
        if in_folders:
            row = {key: value for key, value in row.items() if key not in in_folders or not _name_tells(value)}
        try:
            yield json_text(row, _convert)
        except Misfit:
            for key, value in row.items():
                try:
                    to_json({key: value})
                except Misfit as misfit:
                    raise misfit.within(key, record) from None
            raise
