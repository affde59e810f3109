"""Describing a plan, for people and for the event log. Nothing here plans or runs a stage."""

import os
from typing import Any

from thresher._core import Column
from thresher._lift import Verdict
from thresher._lift.verdicts import DEPENDS
from thresher._plan import shares
from thresher._plan.dataset import Dataset, parents_first
from thresher._plan.stages import Stage, is_boundary, members
from thresher._plan.stored import Shuffled

# A stage, planned or not: the dataset that it ends at, and what becomes of that.
_Outline = tuple[Dataset, Dataset | None, str]
_CACHED_WHY = "each partition reads its own cached copy"


def _explained(dataset: Dataset) -> tuple[list[Verdict], Column | None]:
    if dataset.explained is None:
        for d in parents_first([dataset], lambda d: [parent for parent in d.parents if parent.explained is None]):
            d.explained = d.operator.explain([_explained(parent)[1] for parent in d.parents])
    assert dataset.explained is not None
    return dataset.explained


def describe_stage(stage: Stage) -> dict[str, Any]:
    """As JSON. `reads` is the id of the stage whose stored output a dataset is read from."""

    def describe(dataset: Dataset) -> dict[str, Any]:
        cached = stage.reads_cache(dataset)
        return {
            "id": dataset.id,
            "name": dataset.name,
            "site": dataset.site,
            "steps": [] if cached else list(dataset.steps),
            "partitions": dataset.num_partitions,
            "parents": [] if cached else [parent.id for parent in dataset.parents],
            "dependency": "narrow" if cached else _dependency(dataset),
            "why": _CACHED_WHY if cached else dataset.why if dataset.parents else "",
            "reads": stage.boundaries[dataset].id if dataset in stage.boundaries else None,
            "cached": cached,
            "functions": [] if cached else [verdict._asdict() for verdict in _explained(dataset)[0]],
        }

    return {"datasets": [describe(dataset) for dataset in stage.datasets]}


def _dependency(dataset: Dataset) -> str | None:
    return "wide" if isinstance(dataset, Shuffled) else "narrow" if dataset.parents else None


def _source_of(dataset: Dataset, own: Dataset | None) -> _Outline:
    if dataset.cached and dataset is not own:
        return dataset, dataset, "cached"
    return dataset.parents[0], None, f"shuffled for [{dataset.id}] {dataset.name}"


def explain(dataset: Dataset, *, lift: bool = True) -> str:
    """The stages in the order they run, each dataset's dependency and why, and whether each function is lifted.

    For a function that has run, that is what its tasks reported.
    """

    def sources(stage: _Outline) -> list[_Outline]:
        last, own, _ = stage
        return [_source_of(d, own) for d in members(last, own) if is_boundary(d, own)]

    result: _Outline = dataset, None, "the result"
    stages = {stage: number for number, stage in enumerate(parents_first([result], sources))}
    lines = []
    for (last, own, fate), number in stages.items():
        lines.append(f"Stage {number}: {last.num_partitions} partition{'s' * (last.num_partitions != 1)}, {fate}")
        for d in members(last, own):
            lines.append(f"  [{d.id}] {d.name} at {os.path.basename(d.site)}")
            if d.cached and d is not own:
                lines.append(f"      narrow dependency on stage {stages[_source_of(d, own)]}: {_CACHED_WHY}")
                continue
            if isinstance(d, Shuffled):
                lines.append(f"      wide dependency on stage {stages[_source_of(d, own)]}: {d.why}")
            elif d.parents:
                lines.append(f"      narrow dependency on {', '.join(f'[{p.id}]' for p in d.parents)}: {d.why}")
            lines += (f"      {_verdict(shares.latest(verdict), lift)}" for verdict in _explained(d)[0])
    return "\n".join(lines)


def _verdict(verdict: Verdict, lift: bool) -> str:
    where = f" at {os.path.basename(verdict.site)}" if verdict.site else ""
    if not lift:
        return f"{verdict.function}{where}: not lifted, thresher.lift is false"
    outcome = "may be lifted" if verdict.reason == DEPENDS else "lifted" if verdict.lifted else "not lifted"
    return f"{verdict.function}{where}: {outcome}" + (f", {verdict.reason}" if verdict.reason else "")
