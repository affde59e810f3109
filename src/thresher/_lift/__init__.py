"""Lifting: running a user's Python functions as native kernels over columns, with exactly CPython's results."""

from thresher._lift.chain import Verdict, explain_steps, lift_reducer, run_steps
from thresher._lift.steps import Step, StepKind, interpret
from thresher._lift.tokens import SplitOn

__all__ = ["SplitOn", "Step", "StepKind", "Verdict", "explain_steps", "interpret", "lift_reducer", "run_steps"]
