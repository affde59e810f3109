"""`RDD`: the actions on numbers."""

from __future__ import annotations

import math
import operator
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar, cast

from thresher._rdd.api.lineage import Lineage
from thresher._rdd.tasks import sinks
from thresher._rdd.tasks.functions import joint_range
from thresher._rdd.values.bounded_float import BoundedFloat

if TYPE_CHECKING:
    from thresher._rdd.values.statcounter import StatCounter

T_co = TypeVar("T_co", covariant=True)


class Numeric(Lineage[T_co]):
    def sum(self) -> T_co:
        """The records added up; 0 if there are none."""
        return cast(T_co, reduce(operator.add, self._run("sum", sinks.total), 0))

    def stats(self) -> StatCounter:
        """The count, mean, spread and range, from one pass."""
        from thresher._rdd.values.statcounter import StatCounter, count_partition

        return reduce(StatCounter.mergeStats, self._run("stats", count_partition), StatCounter())

    def mean(self) -> float:
        """The mean; 0.0 if there are no records."""
        return self.stats().mean()  # type: ignore[no-any-return]

    def variance(self) -> float:
        """The population variance."""
        return self.stats().variance()  # type: ignore[no-any-return]

    def stdev(self) -> float:
        """The population standard deviation."""
        return self.stats().stdev()  # type: ignore[no-any-return]

    def sampleVariance(self) -> float:
        """The variance with Bessel's correction."""
        return self.stats().sampleVariance()  # type: ignore[no-any-return]

    def sampleStdev(self) -> float:
        """The standard deviation with Bessel's correction."""
        return self.stats().sampleStdev()  # type: ignore[no-any-return]

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """The buckets' edges and how many records fall in each, given a number of equal buckets or the edges.

        A bucket holds its lower edge, and the last holds both. None, NaN and what lies outside are left out.

        >>> sc.parallelize([0, 1, 5, 9, 10]).histogram(2)
        ([0, 5, 10], [2, 3])
        """
        if isinstance(buckets, int):
            edges, width = self._even_edges(buckets)
        elif isinstance(buckets, list | tuple):
            edges, width = buckets, _check_edges(buckets)
        else:
            raise TypeError(f"buckets must be a number, or a list or tuple of edges, not {type(buckets).__name__}")
        low, high, last = edges[0], edges[-1], len(edges) - 2
        inside = self._whole.filter(lambda x: x is not None and low <= x <= high)
        # Division by an even width may round a record into the neighbouring bucket, just as it does in PySpark.
        if width is None:
            places = inside.map(partial(bisect_right, edges[1:]))
        else:
            places = inside.map(lambda x: int((x - low) / width))
        counts = [0] * (last + 1)
        for bucket, count in places.countByValue().items():
            counts[min(bucket, last)] += count
        return edges, counts

    def _even_edges(self, buckets: int) -> tuple[Sequence[Any], float | None]:
        if buckets < 1:
            raise ValueError(f"a histogram needs at least one bucket, not {buckets}")
        spans = self._whole.filter(lambda x: x is not None and x == x).map(lambda x: (x, x))
        if not (found := spans._then("histogram", sinks.Reduce(joint_range))._collect("histogram")):
            raise ValueError("cannot choose the buckets of a histogram for an empty RDD")
        low, high = reduce(joint_range, found)
        if low == high or buckets == 1:
            return [low, high], None
        try:
            width = (high - low) / buckets
        except TypeError:
            raise TypeError("only numbers can be cut into equal buckets; give the edges as a list") from None
        if math.isinf(width):
            raise ValueError("an infinite range cannot be cut into equal buckets; give the edges as a list")
        if int(width) * buckets == high - low:
            width = int(width)
        return [*(bucket * width + low for bucket in range(buckets)), high], width

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        """The exact `count`, however long it takes."""
        return self._whole.count()

    def sumApprox(self: Numeric[float], timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The exact `sum`, however long it takes."""
        return BoundedFloat(self.sum())

    def meanApprox(self: Numeric[float], timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The exact `mean`, however long it takes."""
        return BoundedFloat(self._whole.map(float).mean())

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        """The exact number of distinct records."""
        if relativeSD < 0.000017:
            raise ValueError(f"relativeSD must be at least 0.000017, not {relativeSD}")
        return self._whole.distinct().count()


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _check_edges(edges: Sequence[Any]) -> float | None:
    """The buckets' width, if they all have the same."""
    if len(edges) < 2 or any(map(_is_missing, edges)):
        raise ValueError(f"a histogram needs at least two edges, with no None or NaN among them: {edges}")
    if not all(low < high for low, high in pairwise(edges)):
        raise ValueError(f"the edges of a histogram must be in rising order, with no repeats: {edges}")
    try:
        widths = [high - low for low, high in pairwise(edges)]
        return (edges[-1] - edges[0]) / len(widths) if max(widths) - min(widths) < 1e-10 else None
    except TypeError:
        return None
