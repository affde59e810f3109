"""Saying which functions are lifted, and what stops the others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from thresher._core import Column
from thresher._lift.captures import Neighbours
from thresher._lift.segments import Segment, code_of, lift
from thresher._lift.steps import Step
from thresher._lift.tracer import name_of
from thresher._lift.values import Unsupported


class Verdict(NamedTuple):
    function: str
    site: str
    lifted: bool
    reason: str


def verdict(func: object, lifted: bool, reason: str) -> Verdict:
    code = code_of(func)
    return Verdict(name_of(func), f"{code.co_filename}:{code.co_firstlineno}" if code else "", lifted, reason)


def _worded(reason: Unsupported) -> str:
    return f"line {reason.line}: {reason.construct}" if reason.line else reason.construct


def refusal(func: object, reason: Unsupported) -> Verdict:
    return verdict(func, False, _worded(reason))


def _outline(steps: Sequence[Step], sample: Column | None, neighbours: Neighbours) -> Segment:
    return lift(steps, sample, neighbours, limit=len(steps), running=False)


def first_of_tail(steps: Sequence[Step], first: int, neighbours: Neighbours) -> int:
    """The earliest step, from `first` on, such that it and all after it lift if their records' types allow."""
    while first < len(steps):
        segment = _outline(steps[first:], None, neighbours)
        if not segment.reasons:
            break
        first += len(segment.gaps) + len(segment.reasons)
    return first


def explain_steps(
    steps: Sequence[Step], sample: Column | None, neighbours: Iterable[object] = ()
) -> tuple[list[Verdict], Column | None]:
    """A verdict per step and the shape that comes out, given the shape that goes in. None is an unknown shape."""
    around = Neighbours([*steps, *neighbours])
    verdicts: list[Verdict] = []
    shape = None
    while len(verdicts) < len(steps):
        done = len(verdicts)
        segment = _outline(steps[done:], None if done else sample, around)
        for gap in segment.gaps:
            func = steps[len(verdicts)].func
            if done and segment.reasons:
                verdicts.append(verdict(func, False, "it runs between functions that are not lifted"))
            elif gap:
                verdicts.append(verdict(func, True, f"but for the records that reach {_worded(gap)}"))
            else:
                verdicts.append(verdict(func, True, "" if segment.program else "if its records' types allow"))
        for reason in segment.reasons:
            verdicts.append(refusal(steps[len(verdicts)].func, reason))
        shape = None if segment.reasons else segment.shape
    return verdicts, shape
