"""An `MRStep` as datasets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from thresher import _core
from thresher._compat.mrjob._shipping import JobClass
from thresher._compat.mrjob._surroundings import Surroundings
from thresher._compat.mrjob._tasks import PhaseSpec, RunPhase
from thresher._core import Column, hadoop
from thresher._mapreduce.passes import EachColumn, first, second
from thresher._plan import keyed
from thresher._plan.dataset import Dataset
from thresher._plan.transform import transform
from thresher._shuffle.partitioners import RangePartitioner


class Planner(NamedTuple):
    job_class: JobClass
    arguments: Sequence[str]  # for the job instances in tasks
    sort_values: bool
    reducers: int

    def plan(self, lines: Dataset, step_num: int, description: dict[str, Any], surroundings: Surroundings) -> Dataset:
        """The lines that a step gives, from those that it reads."""

        def run(name: str, lines: Dataset) -> Dataset:
            own = surroundings._replace(
                saves=surroundings.saves and (name == "reducer" or "reducer" not in description)
            )
            skips_empty = name == "reducer" or (name == "mapper" and step_num > 0)
            spec = PhaseSpec(name, step_num, description[name], skips_empty, self.job_class, self.arguments, own)
            return transform(lines, [RunPhase(spec)], name=name)

        if "mapper" in description:
            lines = run("mapper", lines)
        if "combiner" in description:
            lines = run("combiner", _sorted_within(lines, whole=self.sort_values))
        if "reducer" in description:
            # Ranges are cut between keys, never between a key's values, so those are sorted afterwards.
            pairs = transform(lines, [EachColumn(_by_key)], name="keys")
            pairs = keyed.shuffle(
                pairs, RangePartitioner(self.reducers), name=f"step {step_num + 1}", order="ascending"
            )
            lines = transform(pairs, [EachColumn(second)], name="lines")
            lines = run("reducer", _sorted_within(lines, whole=True) if self.sort_values else lines)
        return lines


def _sorted_within(lines: Dataset, *, whole: bool) -> Dataset:
    pairs = transform(lines, [EachColumn(_by_line if whole else _by_key)], name="keys")
    ordered = keyed.sort_within(pairs, "ascending", name="sort")
    return transform(ordered, [EachColumn(first if whole else second)], name="lines")


def _by_key(lines: Column) -> Column:
    return _core.tuples([first(hadoop.cut_pairs(lines, b"\t", 1)), lines])


def _by_line(lines: Column) -> Column:
    return _core.tuples([lines, _core.repeat(None, len(lines))])
