"""What a task does with its final pairs: writes them as lines, or hands them to the driver."""

from collections.abc import Callable
from typing import Any

from thresher._core import hadoop
from thresher._formats.text import write_lines
from thresher._mapreduce.phases import Pair
from thresher._plan.runtime import Runtime
from thresher._records import Chunks, columns, records
from thresher._storage.commit import PartFile


def format_pair(key: Any, value: Any, separator: bytes = b"\t") -> bytes:
    """As `TextOutputFormat` does: the separator is left out only where the key or the value is None."""
    return separator.join(
        [
            side if isinstance(side, bytes) else str(side).encode(errors="surrogateescape")
            for side in (key, value)
            if side is not None
        ]
    )


def write_separated(separator: bytes, chunks: Chunks, part: PartFile, runtime: Runtime) -> None:
    """Writes each pair as `format_pair` spells it."""
    for pairs in columns(chunks, pairs=True):
        sides = [side for side in pairs.children if side.kind != "none"]
        if sides and all(side.kind in ("str", "bytes", "int") for side in sides):
            part.write(hadoop.join_lines(sides, separator))
            runtime.report.counters["output_records"] += len(pairs)
        else:
            write_lines(iter([(format_pair(key, value, separator) for key, value in pairs)]), part, runtime)


def write_formatted(
    as_line: Callable[[Any, Any], str | bytes], chunks: Chunks, part: PartFile, runtime: Runtime
) -> None:
    write_lines(iter([(as_line(*record) for record in records(chunks))]), part, runtime)


def discard(chunks: Chunks, part: PartFile, runtime: Runtime) -> None:
    runtime.report.counters["output_records"] += sum(map(len, columns(chunks)))


def collect(chunks: Chunks, runtime: Runtime) -> list[Pair]:
    return list(records(chunks))
