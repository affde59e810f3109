"""Running the kernel calls that a trace recorded."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from thresher._core import Column
from thresher._core import kernels as k
from thresher._lift.trace import Check
from thresher._lift.values import Const, Value, Var


class Outcome(NamedTuple):
    """`results` hold placeholders for each of the `missed` input rows, from its `start` up to its `stop`."""

    results: Column
    missed: Sequence[int] = ()
    starts: Sequence[int] = ()
    stops: Sequence[int] = ()


class Program:
    def __init__(self, source: Var, result: Var, checks: Iterable[Check]) -> None:
        self._source, self._result = source, result
        self._checks = [check for check in checks if not isinstance(check.mask, Const) or check.mask.value]
        self._calls = _needed([result, *(value for check in self._checks for value in check[:2])])
        # How many rows each step has missed.
        self.blame: Counter[int] = Counter()

    def run(self, records: Column) -> Outcome:
        """Raises OverflowError if the rows give more than one batch may hold."""
        columns = {self._source: records}
        misses = _call(self._calls, columns)
        missed: set[int] = set()
        for var, mask, step in self._checks if misses else ():
            rows = misses.get(var)
            if rows and isinstance(mask, Var):
                rows = rows.gather(k.rows_where(columns[mask].gather(rows)))
            if rows:
                for origins in _origins(var, columns):
                    rows = origins.gather(rows)
                before = len(missed)
                missed.update(rows)
                self.blame[step] += len(missed) - before
        if not missed:
            return Outcome(columns[self._result])
        ordered = sorted(missed)
        starts, stops = Column(ordered), Column([row + 1 for row in ordered])
        for origins in reversed(_origins(self._result, columns)):
            starts, stops = k.lower_bounds(origins, starts), k.lower_bounds(origins, stops)
        return Outcome(columns[self._result], ordered, starts.tolist(), stops.tolist())


def _needed(values: Iterable[Value]) -> list[Var]:
    """The calls that these depend on, in the order they were recorded."""
    found: set[Var] = set()
    pending = list(values)
    while pending:
        if isinstance(var := pending.pop(), Var) and var not in found:
            found.add(var)
            pending += var.args
    return sorted(found, key=lambda var: var.serial)


def _call(calls: list[Var], columns: dict[Var, Column]) -> dict[Var, Column]:
    """Adds the columns that are not there yet, and gives the rows that each kernel missed."""
    misses = {}
    for var in calls:
        if var not in columns:
            result = var.kernel(*[columns[arg] if type(arg) is Var else arg for arg in var.args])
            if var.can_miss:
                result, missed = result
                if missed:
                    misses[var] = missed
            columns[var] = result
    return misses


def _origins(var: Var, columns: dict[Var, Column]) -> list[Column]:
    """The columns that lead from the rows of `var` back to the input's. They are made only when a row has missed."""
    origins = [scope.origins for scope in var.scope.lineage() if scope.parent]
    _call(_needed(origins), columns)
    return [columns[origin] for origin in origins]
