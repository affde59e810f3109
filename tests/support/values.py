"""Python values of every awkward kind, and a comparison that misses nothing."""

from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

from hypothesis import strategies as st

from thresher import Row

Point = namedtuple("Point", "x y")


@dataclass(frozen=True, order=True)
class Span:
    x: object
    y: object


@dataclass(slots=True)
class Box:
    x: object
    y: object


ints = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.sampled_from([2**63 - 1, -(2**63), 2**61 - 1])
floats = st.sampled_from([0.0, -0.0, 1.0, 2.5]) | st.floats(allow_nan=False)
# Long shared prefixes reach past the bytes that a table slot or a sort digit holds.
_prefixes = st.sampled_from(["", "", "abcdefg", "a" * 11, "é" * 13, "long prefix " * 25])
texts = st.builds(str.__add__, _prefixes, st.text("ab\0é語😀", max_size=3))
binaries = st.binary(max_size=2) | texts.map(str.encode)
oddities = st.sampled_from(
    [2**64, -(10**30), "\ud800", Decimal(1), Fraction(5, 2), Point(1, 2), frozenset([1]), 1 + 0j]
)
scalars = [ints, floats, texts, binaries, st.booleans(), st.none()]

dates = st.dates() | st.sampled_from([date(1970, 1, 1), date(2024, 2, 29), date.min, date.max])
_noons = st.builds(datetime, st.just(2024), st.just(1), st.just(1), st.integers(11, 13))
datetimes = _noons | st.datetimes() | st.sampled_from([datetime.min, datetime.max])
_zones = st.sampled_from([UTC, timezone(timedelta(hours=1)), timezone(timedelta(seconds=-86399))])
aware = st.builds(lambda moment, zone: moment.replace(tzinfo=zone), datetimes, _zones)
durations = st.timedeltas(timedelta(-3), timedelta(3)) | st.sampled_from([timedelta(0), timedelta.max])
decimals = st.builds(
    lambda coefficient, exponent: Decimal(f"{coefficient}E{exponent}"),
    st.sampled_from([0, 1, 10, -250, 25, 2**64, 10**38 - 1, 1 - 10**38]) | ints,
    st.sampled_from([0, 0, -1, -2, -2, 1, -7, 40, -9999]),
)
dates_and_decimals = [dates, datetimes, aware, durations, decimals]
# Each makes a record of two fields.
ordered_records = [Point, Span, lambda x, y: Row(x=x, y=y)]
records = [*ordered_records, Box, lambda x, y: {"x": x, "y": y}, lambda x, y: {"y": y, "x": x}]

anything = st.recursive(
    st.one_of(*scalars, *dates_and_decimals, oddities, st.just(float("nan"))),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(texts, inner, max_size=2)
        | st.one_of(st.builds(make, inner, inner) for make in records)
    ),
    max_leaves=6,
)


def _tuples_of(shapes, makers=ordered_records):
    named = st.builds(st.builds, st.sampled_from(makers), shapes, shapes)
    return st.lists(shapes, max_size=3).map(lambda fields: st.tuples(*fields)) | named


# Strategies of strategies: each draws values of one shape.
sortable_shapes = st.recursive(
    st.sampled_from([*scalars[:5], *dates_and_decimals, ints | floats, ints | st.just(2**70)]), _tuples_of, max_leaves=3
)
key_shapes = st.recursive(
    st.sampled_from(
        [
            *scalars,
            *dates_and_decimals,
            st.none() | texts,
            st.one_of(*scalars, oddities),
            st.lists(ints, max_size=2).map(tuple),
        ]
    ),
    _tuples_of,
    max_leaves=3,
)
shapes = st.recursive(
    st.sampled_from([*scalars, *dates_and_decimals, anything]),
    lambda inner: (
        _tuples_of(inner, records) | inner.map(lambda s: st.lists(s, max_size=3)) | inner.map(lambda s: st.none() | s)
    ),
    max_leaves=4,
)


def exactly(value):
    """Equal only for values of the same types: it tells 1 from 1.0 and True, and 0.0 from -0.0."""
    return ascii(value)
