"""Operations that work on whole columns give just what the plain Python for them would."""

import functools
import heapq
import math
import random
from operator import add

import pytest

from thresher import Row, SparkSession, StatCounter
from thresher._rdd.line_rows import taking_line
from thresher.errors import JobFailed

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


def reassigning(row):
    row = row.value
    return row[0]


@pytest.mark.parametrize(
    "func",
    [
        lambda r: r[0],
        lambda r: r.value.split(),
        lambda r, times=2: (r["value"] * times, len(r[0])),
        lambda r: [word for word in r.value.split() if word],
    ],
)
def test_a_function_that_wants_only_the_line_is_given_it(func):
    assert taking_line(func)("a b") == func(Row(value="a b"))


@pytest.mark.parametrize(
    "func",
    [
        lambda r: r,
        lambda r: r[1],
        lambda r: r[False],
        lambda r: (r[0], len(r)),
        lambda r: r.value(),
        lambda r: r.asDict(),
        lambda r: ("ab" if r[0] else r)[0],
        lambda r: (lambda: r[0])(),
        lambda r: locals()["r"],
        lambda *r: r[0],
        reassigning,
        len,
    ],
)
def test_any_other_function_is_given_the_row(func):
    assert taking_line(func) is None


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
