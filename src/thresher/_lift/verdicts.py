"""Saying which functions are lifted, and what stops the others."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._lift.captures import Neighbours, code_of, name_of
from thresher._lift.reducers import trace_reducer
from thresher._lift.segments import Segment, lift
from thresher._lift.steps import Step
from thresher._lift.values import Unsupported
from thresher._shuffle.folds import FoldTable

_DEPENDS = "if the types in its records allow"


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
        # What a function does in a gap may be a side effect, which has to keep its place among the others.
        with_gaps = [at + 1 for at, gap in enumerate(segment.gaps) if gap]
        if not segment.reasons and not with_gaps:
            break
        first += len(segment.gaps) + len(segment.reasons) if segment.reasons else with_gaps[-1]
    return first


def explain_steps(
    steps: Sequence[Step], sample: Column | None, neighbours: Iterable[object] = ()
) -> tuple[list[Verdict], Column | None]:
    """A verdict per step and the shape that comes out, given the shape that goes in. None is an unknown shape."""
    around = Neighbours([*steps, *neighbours])
    head = _outline(steps, sample, around)
    verdicts = [_accepted(step.func, gap, head) for step, gap in zip(steps, head.gaps, strict=False)]
    tail = first_of_tail(steps, len(verdicts) + 1, around)
    reasons = list(head.reasons)
    for at in range(len(verdicts), len(steps)):
        func = steps[at].func
        if at >= tail:
            verdicts.append(verdict(func, True, _DEPENDS))
            continue
        if not reasons:
            segment = _outline(steps[at:], None, around)
            between = Unsupported("it follows a function that is not lifted, and what comes after is not all lifted")
            reasons = [gap or between for gap in segment.gaps] + segment.reasons
        verdicts.append(refusal(func, reasons.pop(0)))
    return verdicts, None if head.reasons else head.shape


def _accepted(func: object, gap: Unsupported | None, segment: Segment) -> Verdict:
    if gap:
        return verdict(func, True, f"but for the records that reach {_worded(gap)}")
    return verdict(func, True, "" if segment.program else _DEPENDS)


def explain_reducer(func: Callable[[Any, Any], Any], pairs: Column | None) -> Verdict:
    """The verdict on a reducer, given the shape of its pairs if that is known."""
    try:
        fold = trace_reducer(func)
    except Unsupported as reason:
        return refusal(func, reason)
    if pairs is not None and not FoldTable(fold).add(pairs):
        return verdict(func, False, f"it has no kernel for pairs of {pairs.shape}")
    return verdict(func, True, "")
