"""Python values of every awkward kind, and a comparison that misses nothing."""

from collections import namedtuple
from decimal import Decimal
from fractions import Fraction

from hypothesis import strategies as st

Point = namedtuple("Point", "x y")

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

anything = st.recursive(
    st.one_of(*scalars, oddities, st.just(float("nan"))),
    lambda inner: (
        st.lists(inner, max_size=3) | st.lists(inner, max_size=3).map(tuple) | st.dictionaries(texts, inner, max_size=2)
    ),
    max_leaves=6,
)


def _tuples_of(shapes):
    return st.lists(shapes, max_size=3).map(lambda fields: st.tuples(*fields))


# Strategies of strategies: each draws values of one shape.
sortable_shapes = st.recursive(
    st.sampled_from([*scalars[:5], ints | floats, ints | st.just(2**70)]), _tuples_of, max_leaves=3
)
key_shapes = st.recursive(
    st.sampled_from(
        [*scalars, st.none() | texts, st.one_of(*scalars, oddities), st.lists(ints, max_size=2).map(tuple)]
    ),
    _tuples_of,
    max_leaves=3,
)
shapes = st.recursive(
    st.sampled_from([*scalars, anything]),
    lambda inner: _tuples_of(inner) | inner.map(lambda s: st.lists(s, max_size=3)) | inner.map(lambda s: st.none() | s),
    max_leaves=4,
)


def exactly(value):
    """Equal only for values of the same types: it tells 1 from 1.0 and True, and 0.0 from -0.0."""
    return ascii(value)
