"""Hadoop's counters: keeping them, and showing them at the end of a job."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from thresher._core import Column
from thresher._records.report import Report

Counters: TypeAlias = dict[str, dict[str, int]]

FRAMEWORK = "Map-Reduce Framework"
_LABELS = {
    "input_records": "Map input records",
    "map_output_records": "Map output records",
    "combine_input_records": "Combine input records",
    "combine_output_records": "Combine output records",
    "reduce_input_groups": "Reduce input groups",
    "reduce_input_records": "Reduce input records",
    "reduce_output_records": "Reduce output records",
    "shuffle_read_bytes": "Reduce shuffle bytes",
    "spilled_records": "Spilled Records",
    "skipped_records": "Skipped records",
    "input_bytes": "Bytes Read",
    "output_bytes": "Bytes Written",
}


def counted(batches: Iterable[Column], report: Report, name: str) -> Iterator[Column]:
    for batch in batches:
        report.counters[name] += len(batch)
        yield batch


def by_group(engine: Mapping[str, int], user: Mapping[tuple[str, str], int]) -> Counters:
    """The engine's counters under Hadoop's labels, then the user's own."""
    framework = {(FRAMEWORK, label): engine.get(name, 0) for name, label in _LABELS.items()}
    return nested(framework | dict(sorted(user.items())))


def nested(amounts: Mapping[tuple[str, str], int]) -> Counters:
    groups: Counters = {}
    for (group, name), amount in amounts.items():
        groups.setdefault(group, {})[name] = amount
    return groups


def describe(counters: Counters) -> str:
    """In the layout that Hadoop prints, which scripts search for lines such as `Map input records=7`."""
    lines = [f"Counters: {sum(map(len, counters.values()))}"]
    for group, amounts in counters.items():
        lines += [f"\t{group}", *(f"\t\t{name}={amount}" for name, amount in amounts.items())]
    return "\n".join(lines)
