"""Operators: the part of a dataset that travels to workers and computes a partition."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._lift import Verdict
from thresher._plan.runtime import Runtime
from thresher._records import Chunks


class Part(NamedTuple):
    """One partition to compute."""

    index: int  # type: ignore[assignment]
    split: Any  # a source's own description of the partition
    inputs: Sequence[Callable[[], Chunks]]  # each call computes a parent's partition afresh
    runtime: Runtime


class Operator:
    """Holds no per-partition data, no other operator, and users' functions only inside a `Snapshot`."""

    # Whether, with empty inputs, it gives nothing and calls none of the user's code. It is then not run at all.
    needs_records = False
    # Whether it runs no code of the user's but such as `is_stateless` accepts, and so leaves the process as it was.
    is_stateless = False

    def compute(self, part: Part) -> Chunks:
        raise NotImplementedError

    def explain(self, shapes: Sequence[Column | None]) -> tuple[list[Verdict], Column | None]:
        """Verdicts on its functions, and an empty column in the shape of its output where that can be known."""
        return [], None
