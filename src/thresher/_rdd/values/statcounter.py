"""Running statistics."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Any

from thresher._core.statistics import add_moments
from thresher._records import Chunks, columns


def _elementwise(name: str, *values: Any) -> Any:
    """Only a NumPy array gets here, so NumPy is installed."""
    import numpy

    return getattr(numpy, name)(*values)


def _is_array(value: object) -> bool:
    return bool(getattr(value, "ndim", 0))


def _root(value: Any) -> Any:
    return _elementwise("sqrt", value) if _is_array(value) else math.sqrt(value)


class StatCounter:
    """The count, mean, variance and range of numbers, or of NumPy arrays element by element.

    It uses Welford's update and Chan's merge, with operations in PySpark's order, so that the last digits agree.

    >>> counter = StatCounter([1, 2, 3]).merge(6)
    >>> counter.mean(), counter.variance(), counter.max()
    (3.0, 3.5, 6.0)
    """

    __module__ = "thresher"

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        self.n = 0
        self.mu: Any = 0.0
        self.m2: Any = 0.0  # the sum of squared distances from the mean
        self.maxValue: Any = -math.inf
        self.minValue: Any = math.inf
        for record in () if values is None else values:
            self.merge(record)

    def merge(self, value: Any) -> StatCounter:
        """Adds one value, and returns this counter."""
        step = value - self.mu
        self.n += 1
        self.mu = self.mu + step / self.n
        self.m2 = self.m2 + step * (value - self.mu)
        if type(step) is not float or not self.minValue <= value <= self.maxValue:
            self._widen(value, value)
        return self

    def _widen(self, low: Any, high: Any) -> None:
        if _is_array(self.mu):
            self.minValue = _elementwise("minimum", self.minValue, low)
            self.maxValue = _elementwise("maximum", self.maxValue, high)
        elif math.isnan(low):  # it then stays, as `min` and `max` keep their first argument when in doubt
            self.minValue = self.maxValue = math.nan
        else:
            self.minValue, self.maxValue = min(self.minValue, float(low)), max(self.maxValue, float(high))

    def mergeStats(self, other: StatCounter) -> StatCounter:
        """Adds all that another counter has seen, and returns this one."""
        if not isinstance(other, StatCounter):
            raise TypeError(f"mergeStats needs a StatCounter, not {type(other).__name__}")
        if not self.n:
            vars(self).update(vars(other))
        elif other.n:
            mine, theirs, total, step = self.n, other.n, self.n + other.n, other.mu - self.mu
            if theirs * 10 < mine:
                self.mu = self.mu + step * theirs / total
            elif mine * 10 < theirs:
                self.mu = other.mu - step * mine / total
            else:
                self.mu = (self.mu * mine + other.mu * theirs) / total
            self.m2 = self.m2 + (other.m2 + step * step * mine * theirs / total)
            self.n = total
            self._widen(other.minValue, other.maxValue)
        return self

    def copy(self) -> StatCounter:
        """A counter that goes on from here by itself."""
        return copy.deepcopy(self)

    def count(self) -> int:
        """The number of values."""
        return self.n

    def mean(self) -> Any:
        """The mean, which is 0.0 for no values."""
        return self.mu

    def sum(self) -> Any:
        """The count times the mean."""
        return self.n * self.mu

    def min(self) -> Any:
        """The least value, as a float."""
        return self.minValue

    def max(self) -> Any:
        """The greatest value, as a float."""
        return self.maxValue

    def variance(self) -> Any:
        """The population variance, which is NaN for no values."""
        return self.m2 / self.n if self.n else math.nan

    def sampleVariance(self) -> Any:
        """The variance with Bessel's correction, which is NaN for fewer than two values."""
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> Any:
        """The square root of `variance`."""
        return _root(self.variance())

    def sampleStdev(self) -> Any:
        """The square root of `sampleVariance`."""
        return _root(self.sampleVariance())

    def asDict(self, sample: bool = False) -> dict[str, Any]:
        """All the figures. As in PySpark, the spread is the sample's unless `sample` is true."""
        variance = self.variance() if sample else self.sampleVariance()
        figures = {"count": self.n, "mean": self.mu, "sum": self.sum(), "min": self.minValue, "max": self.maxValue}
        return figures | {"stdev": _root(variance), "variance": variance}

    def __repr__(self) -> str:
        return f"(count: {self.n}, mean: {self.mu}, stdev: {self.stdev()}, max: {self.max()}, min: {self.min()})"


def count_partition(chunks: Chunks, runtime: object) -> StatCounter:
    """The sink of `RDD.stats`."""
    counter = StatCounter()
    for column in columns(chunks):
        if column.kind in ("int", "float") and type(counter.mu) is float:
            moments = counter.n, counter.mu, counter.m2, counter.minValue, counter.maxValue
            counter.n, counter.mu, counter.m2, counter.minValue, counter.maxValue = add_moments(moments, column)
        else:
            for record in column:
                counter.merge(record)
    return counter
