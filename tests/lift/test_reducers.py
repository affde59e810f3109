"""A reducer that is recognised folds to just what the function gives."""

import operator
import random

import pytest
from support.functions import value

from thresher._core import Column
from thresher._lift import Member, Neighbours, Pipeline, lift_folding
from thresher._records import records
from thresher._shuffle.folds import FoldTable


def lift_reducer(func):
    folding = lift_folding(None, func, func, Neighbours(Pipeline([Member([func])])))
    return folding and folding.fold


def smaller(a, b):
    if not a < b:
        return b
    return a


def accumulate(total, more):
    total += more
    return total


def statistics(left, right):
    total, (least, most) = left
    more, (low, high) = right
    return total + more, (min(least, low), high if high > most else most)


SCALAR = [operator.add, min, max, smaller, accumulate, lambda a, b: b + a, lambda a, b: max(b, a), lambda a, b: b]
SCALAR += [
    eval(f"lambda a, b: {yes} if {left} {sign} {right} else {no}")
    for yes, no in ("ab", "ba")
    for left, right in ("ab", "ba")
    for sign in ("<", "<=", ">", ">=")
]


def check(func, pairs):
    expected = {}
    for key, item in pairs:
        expected[key] = func(expected[key], item) if key in expected else item
    table = FoldTable(lift_reducer(func))
    assert table.add(Column(pairs))
    assert ascii(list(records(table.drain()))) == ascii(list(expected.items()))


@pytest.mark.parametrize("kind", ["int", "float"])
def test_every_spelling_agrees_on_ties_nan_and_overflow(kind):
    rng = random.Random(0)
    pairs = [(rng.randrange(400), value(rng, kind)) for _ in range(1200)]
    pairs += [(-1, 0.0), (-1, -0.0)] if kind == "float" else []
    for func in SCALAR:
        check(func, pairs)


def test_ints_among_floats_stay_unboxed_and_keep_their_types():
    rng = random.Random(0)
    edges = [2**53 + 1, 2.0**53, 2**63 - 1, 2.0**63, -(2**63), -(2.0**63), 0, -0.0]
    numbers = [rng.choice(edges) if n % 2 else value(rng, rng.choice(["int", "float"])) for n in range(1500)]
    pairs = [(rng.randrange(300), number) for number in numbers if type(number) is float or abs(number) < 2**63]
    for func in SCALAR:
        check(func, pairs)


def test_text_is_added_in_order_or_not_at_all():
    check(lambda a, b: a + b, [(1, "a"), (1, "b")])
    assert not FoldTable(lift_reducer(lambda a, b: b + a)).add(Column([(1, "a")]))


def test_tuples_fold_field_by_field():
    rng = random.Random(0)
    check(statistics, [(n % 7, (value(rng, "int"), (value(rng, "str"), value(rng, "float")))) for n in range(100)])
    check(lambda a, b: (a[0], a[1] + b[1]), [(n % 7, ([n], n / 3)) for n in range(100)])


def short(a, b):
    first, _, _ = a
    return first + b[0], a[1] + b[1]


@pytest.mark.parametrize(
    "func",
    [
        short,
        lambda a, b: a + b + 1,
        lambda a, b: a + a,
        lambda a, b: a - b,
        lambda a, b: (a[1] + b[1], a[0] + b[0]),
        lambda a, b: [a[0] + b[0]],
        lambda a, b: (1 / a, a + b)[1],
        lambda a, b: min(a, b, key=abs),
        lambda a, b: a + b if a else b,
        lambda a, b: print(a) or a + b,
        lambda a, b, min=max: min(a, b) + 0,
    ],
)
def test_anything_more_stays_in_cpython(func):
    assert lift_reducer(func) is None
