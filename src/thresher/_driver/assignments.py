"""Turning the scheduler's attempts into assignments for workers."""

import pickle
from collections import OrderedDict
from collections.abc import Sequence

from thresher._driver.catalog import Catalog
from thresher._driver.jobs import ActiveJob
from thresher._plan.stages import stored_inputs
from thresher._scheduler import Attempt, Scheduler
from thresher._shuffle.outputs import Directory, Selection, Stored, select_cached
from thresher._task.messages import Assignment, Context

_PROGRAMS_PER_SLOT = 8


class _Sent:
    """What a worker holds already."""

    def __init__(self) -> None:
        self.context: Context | None = None
        self.programs: OrderedDict[int, None] = OrderedDict()


class Assignments:
    def __init__(self, catalog: Catalog, scheduler: Scheduler) -> None:
        self._catalog = catalog
        self._scheduler = scheduler
        self._sent: dict[int, _Sent] = {}
        self._directories: dict[int, tuple[Sequence[Stored], Directory]] = {}

    def write(self, attempt: Attempt, active: ActiveJob) -> Assignment:
        """May raise, as choosing the bounds of a sort compares users' keys."""
        stage = self._catalog[attempt.stage]
        recipes, program = stage.recipes(attempt.partitions), stage.program
        selections = {parent: self._select(parent, runs) for parent, runs in stored_inputs(recipes).items()}
        task = pickle.dumps((recipes, selections), pickle.HIGHEST_PROTOCOL)
        sent = self._sent.get(attempt.slot) or self._sent.setdefault(attempt.slot, _Sent())
        context, sent.context = None if sent.context is active.context else active.context, active.context
        known = stage.id in sent.programs
        sent.programs[stage.id] = None
        sent.programs.move_to_end(stage.id)
        return Assignment(
            attempt.id,
            stage.id,
            attempt.partitions,
            attempt.may_hand_back,
            attempt.number,
            attempt.output,
            stage.stores,
            task,
            active.job.properties,
            attempt.task.poison,
            context,
            None if known else program,
            sent.programs.popitem(last=False)[0] if len(sent.programs) > _PROGRAMS_PER_SLOT else None,
        )

    def forget_slot(self, slot: int) -> None:
        self._sent.pop(slot, None)

    def forget_stale_directories(self) -> None:
        current = self._scheduler.shuffle_outputs
        self._directories = {stage: made for stage, made in self._directories.items() if made[0] is current(stage)}

    def _select(self, stage: int, runs: Sequence[range]) -> list[Selection]:
        if not (shuffled := self._catalog[stage].shuffled):
            return [each for run in runs for each in select_cached(self._scheduler.cached_outputs(stage, run), run)]
        outputs = self._scheduler.shuffle_outputs(stage)
        if stage not in self._directories or self._directories[stage][0] is not outputs:
            self._directories[stage] = outputs, shuffled.directory(outputs)
        return list(self._directories[stage][1].select(runs))
