"""Sharing a stage's partitions among its first tasks. The scheduler splits those that turn out large or slow."""

from collections.abc import Iterable, Iterator
from typing import Any

from thresher._plan.stages import Recipe, Stage
from thresher._scheduler import TASK_BYTES, evenly
from thresher._settings import Settings
from thresher._shuffle.outputs import FEW_PARTITIONS

_TASKS_PER_SLOT = 8
# A task whose worker dies is split into single partitions.
_LONGEST_RUN = 2048


def cut(stage: Stage, run: range, among: int, slots: int, settings: Settings) -> Iterator[range]:
    """Runs that cover `run`, where `among` of the stage's partitions are wanted in all."""
    # Without reuse each partition has a process of its own, and a bad record is known by its place in an attempt.
    if among <= FEW_PARTITIONS or not settings.reuse_workers or settings.skip_bad_records:
        yield from evenly(run, 1)
        return
    for longest in evenly(run, min(-(-among // (_TASKS_PER_SLOT * max(slots, 2))), _LONGEST_RUN)):
        start, held = longest.start, 0
        for partition, size in _input_sizes(stage.recipes(longest)) if len(longest) > 1 else ():
            if held + size > TASK_BYTES and partition > start:
                yield range(start, partition)
                start, held = partition, 0
            held += size
        yield range(start, longest.stop)


def runs_of(partitions: Iterable[int]) -> list[range]:
    """The distinct partitions in the order given, with neighbours together."""
    if isinstance(partitions, range) and partitions.step == 1:
        return [partitions]
    runs: list[range] = []
    for partition in dict.fromkeys(partitions):
        start = runs.pop().start if runs and runs[-1].stop == partition else partition
        runs.append(range(start, partition + 1))
    return runs


def file_splits(splits: Iterable[Any]) -> list[Any]:
    """A source's split may be a group of them, or no part of a file at all."""
    return [split for given in splits for split in getattr(given, "splits", [given]) if hasattr(split, "length")]


def _input_sizes(recipes: Iterable[Recipe]) -> Iterator[tuple[int, int]]:
    """The bytes of files that each partition reads, if it has a source."""
    for run, nodes in recipes:
        sources = zip(*(node.splits for node in nodes if node.splits), strict=True)
        for partition, splits in zip(run, sources, strict=False):
            yield partition, sum(split.length for split in file_splits(splits))
