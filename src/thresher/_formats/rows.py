"""The records that can be saved as the rows of a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from thresher.errors import UsageError

if TYPE_CHECKING:
    pass


def as_dicts(rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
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
