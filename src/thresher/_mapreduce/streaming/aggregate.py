"""`-reducer aggregate`: Hadoop's library of sums, extremes and counts, chosen by a prefix of the key."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from thresher._formats.hadoop.writables import java_float

Values = Iterable[bytes]


class _Aggregator(NamedTuple):
    result: Callable[[Values], bytes]
    # Fewer values that give the same result. None if the result itself will do.
    condense: Callable[[Values], Values] | None = None


def java_double(number: float) -> bytes:
    """As `Double.toString` writes it."""
    return java_float(number).encode()


def _plain_sum(numbers: Iterable[float]) -> float:
    # From Python 3.12 `sum` compensates for rounding, which Java does not.
    return reduce(operator.add, numbers, 0.0)


def _java_order(text: bytes) -> bytes:
    return text.decode(errors="replace").encode("utf-16-be")


def _tally(values: Values) -> Counter[bytes]:
    counts: Counter[bytes] = Counter()
    for value in values:
        item, tab, count = value.rpartition(b"\t")
        counts[item if tab else value] += int(count) if tab else 1
    return counts


def _histogram(values: Values) -> bytes:
    counts = sorted(_tally(values).values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(_plain_sum((count - mean) * (count - mean) for count in counts) / len(counts))
    summary = len(counts), counts[0], counts[len(counts) // 2], counts[-1], java_double(mean), java_double(deviation)
    return b"%d\t%d\t%d\t%d\t%s\t%s" % summary


_AGGREGATORS = {
    b"LongValueSum": _Aggregator(lambda values: b"%d" % sum(map(int, values))),
    b"LongValueMax": _Aggregator(lambda values: b"%d" % max(map(int, values))),
    b"LongValueMin": _Aggregator(lambda values: b"%d" % min(map(int, values))),
    b"DoubleValueSum": _Aggregator(lambda values: java_double(_plain_sum(map(float, values)))),
    b"StringValueMax": _Aggregator(lambda values: max(values, key=_java_order)),
    b"StringValueMin": _Aggregator(lambda values: min(values, key=_java_order)),
    b"UniqValueCount": _Aggregator(lambda values: b"%d" % len(set(values)), dict.fromkeys),
    b"ValueHistogram": _Aggregator(_histogram, lambda values: [b"%s\t%d" % pair for pair in _tally(values).items()]),
}
_ANY_CASE = {name.lower(): aggregator for name, aggregator in _AGGREGATORS.items()}


def _apply(key: bytes, values: Values, *, condense: bool) -> Values:
    kind, colon, _ = key.partition(b":")
    if not colon or not (aggregator := _ANY_CASE.get(kind.lower())):
        kinds = b", ".join(_AGGREGATORS).decode()
        raise ValueError(f"aggregate needs keys of the form TYPE:id, not {key[:200]!r}; the types are {kinds}")
    try:
        return aggregator.condense(values) if condense and aggregator.condense else [aggregator.result(values)]
    except ValueError as error:
        raise ValueError(f"aggregate got a bad value for the key {key[:200]!r}: {error}") from None


def combiner(key: bytes, values: Values) -> Iterator[tuple[bytes, bytes]]:
    for value in _apply(key, values, condense=True):
        yield key, value


def reducer(key: bytes, values: Values) -> Iterator[tuple[bytes, bytes]]:
    for value in _apply(key, values, condense=False):
        yield key.partition(b":")[2], value
