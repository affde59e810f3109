"""What other engines have got wrong."""

import doctest
import importlib
import itertools
import os
import pkgutil
import random
from operator import add

import numpy
import pytest

import thresher._rdd
from thresher.errors import JobFailed


def stopping():
    def stop(*_):
        raise StopIteration

    return stop


@pytest.mark.parametrize(
    "action",
    [
        lambda rdd, f: rdd.map(f).count(),
        lambda rdd, f: rdd.map(f).take(1),
        lambda rdd, f: rdd.filter(f).collect(),
        lambda rdd, f: rdd.flatMap(f).collect(),
        lambda rdd, f: rdd.mapValues(f).collect(),
        lambda rdd, f: rdd.flatMapValues(f).collect(),
        lambda rdd, f: rdd.mapPartitions(f).collect(),
        lambda rdd, f: rdd.mapPartitions(f).take(1),
        lambda rdd, f: rdd.groupBy(f).collect(),
        lambda rdd, f: rdd.sortBy(f).collect(),
        lambda rdd, f: rdd.partitionBy(2, f).collect(),
        lambda rdd, f: rdd.foreach(f),
        lambda rdd, f: rdd.foreachPartition(f),
        lambda rdd, f: rdd.reduce(f),
        lambda rdd, f: rdd.treeReduce(f),
        lambda rdd, f: rdd.fold(0, f),
        lambda rdd, f: rdd.aggregate(0, f, add),
        lambda rdd, f: rdd.top(1, f),
        lambda rdd, f: rdd.max(f),
        lambda rdd, f: rdd.reduceByKey(f).collect(),
        lambda rdd, f: rdd.reduceByKeyLocally(f),
        lambda rdd, f: rdd.aggregateByKey(0, f, add).collect(),
        lambda rdd, f: rdd.combineByKey(f, add, add).collect(),
        lambda rdd, f: rdd.combineByKey(abs, add, f).collect(),
    ],
)
def test_stop_iteration_fails_the_job(sc, action):
    with pytest.raises(JobFailed, match="Caught StopIteration thrown from user's code"):
        action(sc.parallelize([(0, n) for n in range(6)], 2), stopping())


def test_each_key_forms_one_group_across_workers(sc):
    keys = [None, "text", "語", b"text", ("a", None), (1, ("b", 2.5)), frozenset("ab")]
    pairs = sc.parallelize(keys * 8, 8).map(lambda key: (key, 1))
    assert pairs.groupByKey(5).mapValues(len).collectAsMap() == dict.fromkeys(keys, 8)
    assert pairs.groupByKey(5).count() == pairs.reduceByKey(add, 7).count() == len(keys)
    placed = pairs.partitionBy(5)
    assert [len(placed.lookup(key)) for key in keys] == [8] * len(keys)


def test_equal_numbers_are_one_key_and_the_first_is_kept(sc):
    counts = sc.parallelize([1.0, 1, True, numpy.int64(1)], 4).countByValue()
    assert repr(dict(counts)) == "{1.0: 4}"


def test_a_mutable_zero_value_is_not_shared(sc):
    def append(items, item):
        items.append(item)
        return items

    pairs = sc.parallelize([("a", 1), ("b", 2), ("a", 3), ("b", 4)], 2)
    assert pairs.aggregateByKey([], append, add).collectAsMap() == {"a": [1, 3], "b": [2, 4]}
    assert pairs.foldByKey([], append).collectAsMap() == {"a": [1, [3]], "b": [2, [4]]}
    nested = pairs.aggregateByKey(([], 0), lambda a, v: (append(a[0], v), 0), lambda a, b: (a[0] + b[0], 0))
    assert nested.collectAsMap() == {"a": ([1, 3], 0), "b": ([2, 4], 0)}
    assert sc.range(4, numSlices=4).aggregate([], append, add) == [0, 1, 2, 3]
    assert sc.range(4, numSlices=4).treeAggregate([], append, add) == [0, 1, 2, 3]


def test_a_combiner_never_changes_its_input(sc):
    def extend(a, b):
        a += b
        return a

    lists = sc.parallelize([("k", [1]), ("k", [2])], 1).cache()
    assert lists.reduceByKey(extend).collect() == lists.reduceByKey(extend).collect() == [("k", [1, 2])]
    assert lists.values().reduce(extend) == [1, 2]
    assert lists.collect() == [("k", [1]), ("k", [2])]


def test_joins_keep_duplicate_keys(sc):
    left = sc.parallelize([("a", 1), ("a", 1), ("b", 2)], 2)
    right = sc.parallelize([("a", "x"), ("a", "y"), ("c", "z")], 3)
    matched = [("a", (1, "x")), ("a", (1, "y"))] * 2
    assert left.join(right, 1).collect() == matched
    assert left.fullOuterJoin(right, 1).collect() == [*matched, ("b", (2, None)), ("c", (None, "z"))]
    assert left.join(left, 1).count() == 5


def test_chained_cartesian_and_zip(sc):
    numbers = sc.parallelize(range(5), 2)
    squares = numbers.cartesian(numbers)
    assert sorted(squares.cartesian(numbers).collect()) == [
        ((a, b), c) for a, b, c in itertools.product(*[range(5)] * 3)
    ]
    assert sorted(numbers.cartesian(squares).collect()) == [
        (a, (b, c)) for a, b, c in itertools.product(*[range(5)] * 3)
    ]
    assert numbers.zip(numbers).zip(numbers.map(str)).collect() == [((n, n), str(n)) for n in range(5)]
    assert squares.zip(squares).filter(lambda pair: pair[0] == pair[1]).count() == 25
    # The two sides come in batches of different lengths.
    many = sc.range(30_000, numSlices=2)
    assert many.zip(many.map(lambda n: "x" * 50 + str(n))).filter(lambda p: p[0] == int(p[1][50:])).count() == 30_000


def test_workers_draw_different_random_numbers(sc):
    random.seed(0)
    numpy.random.seed(0)
    draws = sc.range(8, numSlices=8).flatMap(lambda _: (random.random(), numpy.random.random())).collect()
    assert len(set(draws)) == 16


def test_pipe_does_not_hang(sc):
    lines = sc.range(50_000, numSlices=1).map(lambda n: f"{n:040}")
    assert lines.pipe("cat").count() == 50_000
    assert lines.pipe("head -n 1", checkCode=True).collect() == ["0" * 40]
    assert lines.pipe("yes").take(2) == ["y", "y"]


def test_pipe_hides_no_failure(sc, capfd):
    numbers = sc.parallelize([1, 0], 1)
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        numbers.map(lambda n: 1 / n).pipe("cat").collect()
    with pytest.raises(JobFailed, match="status 3"):
        numbers.pipe("sh -c 'exit 3'", checkCode=True).collect()
    with pytest.raises(JobFailed, match="no-such-command"):
        numbers.pipe("no-such-command").collect()
    with pytest.raises(JobFailed, match="killed by signal 9"):
        numbers.pipe("sh -c 'kill -9 $$'").collect()
    assert numbers.pipe("sh -c 'cat; exit 3'").collect() == ["1", "0"]
    assert "sh exited with status 3" in capfd.readouterr().err


@pytest.mark.parametrize("prefetch", [False, True])
def test_an_abandoned_iterator_blocks_nothing(sc, prefetch):
    iterators = [sc.range(100_000, numSlices=4).toLocalIterator(prefetch) for _ in range(5)]
    assert [next(iterator) for iterator in iterators] == [0] * 5
    assert sc.range(10).count() == 10
    assert sum(iterators.pop()) == sum(range(100_000))
    del iterators
    assert sc.range(10).count() == 10


def test_take_and_iterators_compute_no_more_than_they_need(sc, tmp_path):
    def noting(partition, records):
        (tmp_path / str(partition)).touch()
        return records

    noted = sc.range(100, numSlices=10).mapPartitionsWithIndex(noting)
    assert noted.take(10) == list(range(10))
    assert os.listdir(tmp_path) == ["0"]
    assert list(itertools.islice(noted.toLocalIterator(), 15)) == list(range(15))
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]
    assert sc.parallelize([2, 1, 0], 1).map(lambda n: 2 // n).take(2) == [1, 2]


def test_examples_in_docstrings(sc):
    names = [module.name for module in pkgutil.walk_packages(thresher._rdd.__path__, "thresher._rdd.")]
    runner = doctest.DocTestRunner()
    for module in map(importlib.import_module, names):
        # Some classes give `thresher` as their module, so each is searched by itself.
        owners = [
            c for c in vars(module).values() if isinstance(c, type) and c.__module__ in (module.__name__, "thresher")
        ]
        for owner in owners:
            for test in doctest.DocTestFinder().find(owner, module=False, globs={**vars(module), "sc": sc}):
                runner.run(test)
    failed, attempted = runner.summarize()
    assert not failed
    assert attempted > 25
