"""What the approximate actions return."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass


class BoundedFloat(float):
    """A float with a confidence interval. Thresher always runs the whole job, so the interval is a point."""

    confidence = 1.0

    @property
    def low(self) -> float:
        return float(self)

    high = low
