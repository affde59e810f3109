"""Lifting: running a user's Python functions as native kernels over columns, with exactly CPython's results.

`bytecode` and `frames` run a function on the `values` of a `trace`, which records the kernel calls that the table
of `operations` asks for. `segments` does that for a chain of steps, `program` repeats the calls on each batch, and
`chain` puts the rows that a kernel missed through the user's own functions.
"""

from thresher._lift.chain import run_steps
from thresher._lift.reducers import lift_reducer
from thresher._lift.steps import ReadOnly, Step, StepKind, interpret
from thresher._lift.tokens import SplitOn
from thresher._lift.verdicts import Verdict, explain_reducer, explain_steps

__all__ = [
    "ReadOnly",
    "SplitOn",
    "Step",
    "StepKind",
    "Verdict",
    "explain_reducer",
    "explain_steps",
    "interpret",
    "lift_reducer",
    "run_steps",
]
