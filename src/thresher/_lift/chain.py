"""Running a chain of steps, as far as possible on kernels."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._lift.steps import Step, interpret
from thresher._records import Chunks, records
from thresher._records.report import Report
from thresher._shuffle.combining import Fold


class Verdict(NamedTuple):
    function: str
    site: str
    lifted: bool
    reason: str


def run_steps(steps: Sequence[Step], chunks: Chunks, report: Report) -> Chunks:
    """The same records, in the same order and with the same exceptions, as `interpret` gives."""
    yield interpret(steps, records(chunks))


def explain_steps(steps: Sequence[Step], sample: Column | None) -> tuple[list[Verdict], Column | None]:
    """A verdict per step and the shape that comes out, given the shape that goes in. None is an unknown shape."""
    return [Verdict(step.kind.value, "", False, "no kernels for it") for step in steps], None


def lift_reducer(func: Callable[[Any, Any], Any]) -> Fold | None:
    """The fold that means the same as `func`, if there is one."""
    return "add" if func is operator.add else "min" if func is min else "max" if func is max else None
