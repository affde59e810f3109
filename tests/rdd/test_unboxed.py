"""Operations that work on whole columns give just what the plain Python for them would."""

import functools
import heapq
import math
import random
import sys
from operator import add

import cloudpickle
import pytest

from thresher import SparkSession, StatCounter
from thresher._lift import Member, Neighbours, Pipeline, lift_folding
from thresher.errors import JobFailed

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test

draw = random.Random(0)
SIZE = 20_000  # several batches
INTS = [draw.randrange(-1000, 1000) for _ in range(SIZE)]
FLOATS = [draw.gauss(0, 1) * 10 ** draw.randrange(9) for _ in range(SIZE)]
NUMBERS = {
    "ints": INTS,
    "floats": FLOATS,
    "rising": list(range(SIZE)),
    "overflowing": [2**62 + n for n in INTS],
    "with NaN": [*FLOATS[:8192], math.nan, *FLOATS[8192:]],
    "zeros": [-0.0, 0.0] * 50,
    "bools": [n > 0 for n in INTS],
}


@pytest.fixture(params=[*NUMBERS, "ints, then floats"])
def numbers(request, sc):
    """A list, and the same as one partition of columns."""
    if request.param in NUMBERS:
        return NUMBERS[request.param], sc.parallelize(NUMBERS[request.param], 1)
    return INTS + FLOATS, (sc.parallelize(INTS, 1) + sc.parallelize(FLOATS, 1)).coalesce(1)


def test_folds(numbers):
    values, rdd = numbers
    expected = sum(values), functools.reduce(add, values), functools.reduce(add, values, 0.5) + 0.5
    assert repr((rdd.sum(), rdd.reduce(lambda a, b: a + b), rdd.fold(0.5, add))) == repr(expected)
    assert repr((rdd.min(), rdd.max(), rdd.max(abs))) == repr((min(values), max(values), max(values, key=abs)))


def test_statistics(numbers):
    values, rdd = numbers
    assert repr(vars(rdd.stats())) == repr(vars(StatCounter(values)))


@pytest.mark.parametrize("limit", [1, 7, 9000])
def test_top_keeps_the_earliest_of_equals(sc, limit):
    values = list(enumerate(INTS))
    rdd = sc.parallelize(values, 2)
    assert rdd.top(limit, key=lambda pair: pair[1]) == heapq.nlargest(limit, values, key=lambda pair: pair[1])
    assert (
        rdd.takeOrdered(limit, key=lambda pair: str(pair[1])) == sorted(values, key=lambda pair: str(pair[1]))[:limit]
    )


def test_a_sample_is_the_same_from_columns_and_from_objects(sc):
    columns = sc.range(SIZE, numSlices=2)
    objects = columns.mapPartitions(iter)
    assert columns.sample(False, 0.3, 5).collect() == objects.sample(False, 0.3, 5).collect()
    splits = [[part.collect() for part in rdd.randomSplit([1, 2], 5)] for rdd in (columns, objects)]
    assert splits[0] == splits[1]
    assert sorted(splits[0][0] + splits[0][1]) == list(range(SIZE))


def test_rows_of_text(sc, tmp_path):
    (path := tmp_path / "lines").write_text("a b\n\nc\n")
    rows = SparkSession(sc).read.text(str(path)).rdd
    filled = rows.filter(lambda r: r.value)
    assert repr(filled.collect()) == "[Row(value='a b'), Row(value='c')]"
    assert filled.flatMap(lambda r: r[0].split()).collect() == ["a", "b", "c"]
    assert rows.map(lambda r: r.asDict()).first() == {"value": "a b"}
    assert rows.cache().map(lambda r: r[0]).collect() == ["a b", "", "c"]
    with pytest.raises(JobFailed, match="invalid literal"):
        filled.map(lambda r: int(r.value)).collect()


def is_map_and_reduce(*functions):
    return lift_folding(*functions, Neighbours(Pipeline([Member(functions)]))) is not None


def add_pairs(a, b):
    return a[0] + b[0], a[1] + b[1]


def unpacking(so_far, value):
    total, count = so_far
    return total + value, count + 1


# A zero value, the two functions, and whether they are a map and a reducer.
AGGREGATES = {
    "sum": (0, add, add, True),
    "sum and count": ((0, 0), lambda a, v: (a[0] + v, a[1] + 1), add_pairs, True),
    "float sums": ((0.0, 0), lambda a, v: (a[0] + v * v, a[1] + abs(v)), add_pairs, True),
    "unpacked": ((0, 0), unpacking, add_pairs, True),
    "largest": (-math.inf, max, max, True),
    "largest, at least 990": (990, lambda a, v: max(a, v), max, True),
    "from one": (1, add, add, False),
    "from a count of one": ((0, 1), lambda a, v: (a[0] + v, a[1] + 1), add_pairs, False),
    "crossed": ((0, 0), lambda a, v: (a[1] + v, a[0] + 1), add_pairs, False),
    "another merge": (0, add, max, False),
    "doubling": (0, lambda a, v: (a + a) % 7 + v, add, False),
    "made a float": (0, lambda a, v: a + (0.0 + v), add, True),
    "an unused result": (0, lambda a, v: (1 / (v + 0.25), a + v)[1], add, False),
}


@pytest.mark.parametrize("name", AGGREGATES)
@pytest.mark.parametrize("values", [INTS, FLOATS, NUMBERS["with NaN"], [-0.0, True, 2**63, 0.5]], ids=range(4))
def test_aggregates(sc, name, values):
    zero, merge_value, merge, splits = AGGREGATES[name]
    assert is_map_and_reduce(functools.partial(merge_value, zero), merge_value, merge) == splits
    rdd = sc.parallelize(values, 1) + sc.parallelize(values[:3], 1)
    first, second = (functools.reduce(merge_value, part, zero) for part in (values, values[:3]))
    by_key = rdd.keyBy(lambda _: "key").aggregateByKey(zero, merge_value, merge)
    assert repr(by_key.collect()) == repr([("key", merge(first, second))])
    expected = functools.reduce(merge, [first, second, zero], zero)
    assert repr((rdd + sc.parallelize([], 1)).aggregate(zero, merge_value, merge)) == repr(expected)


def test_a_start_is_neutral_only_where_the_first_value_is_made():
    assert not is_map_and_reduce(lambda v: v, lambda a, v: a + (0.0 + v), add)
    assert not is_map_and_reduce(lambda v: v, lambda a, v: max(a, max(5, v)), max)
    assert is_map_and_reduce(lambda v: (v, 1), lambda a, v: (a[0] + v, a[1] + 1), add_pairs)
