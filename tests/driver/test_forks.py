"""A child that a task forks cannot harm the task, whatever it goes on to do."""

import multiprocessing
import operator
import os
import sys

import pytest
from support import cases

from thresher import SparkConf, SparkContext

COUNT = 60_000


@pytest.fixture(scope="module", params=cases(["reused"], ["reused", "isolated"]))
def sc(request):
    conf = SparkConf().set("thresher.memory", "1m").set("spark.python.worker.reuse", str(request.param == "reused"))
    with SparkContext("local[1]", conf=conf) as context:
        yield context


def forking(ending):
    def fork_now_and_then(record):
        if int(record) % 25_000 == 17_000 and os.getpid() == (worker := workers.setdefault(0, os.getpid())):
            if child := os.fork():
                os.waitpid(child, 0)
            elif ending == "exits":
                sys.exit()
            elif ending == "raises":
                raise ValueError(f"a child of {worker}")
        return record

    workers = {}
    return fork_now_and_then


@pytest.mark.parametrize("ending", cases(["returns", "exits"], ["returns", "exits", "raises"]))
def test_input_parts_blocks_spills_and_commands_stay_whole(sc, tmp_path, ending):
    lines = [f"{number:030}" for number in range(COUNT)]
    (tmp_path / "in").write_text("".join(f"{line}\n" for line in lines))
    fork, read = forking(ending), sc.textFile(str(tmp_path / "in"), 1)
    events = []
    sc._driver.listeners.append(events.append)

    assert read.map(fork).collect() == lines
    read.map(fork).saveAsTextFile(tmp_path / "out")
    assert (tmp_path / "out/part-00000").read_text().split() == lines
    assert read.map(fork).cache().collect() == lines
    assert read.map(fork).pipe("cat").map(forking(ending)).collect() == lines
    counts = read.map(lambda line: (fork(line), 1)).reduceByKey(operator.add, 1)
    assert sorted(counts.keys().map(fork).collect()) == lines
    assert counts.flatMap(lambda pair: [(fork(pair[0]), 1)]).groupByKey(1).count() == COUNT

    sc._driver.listeners.remove(events.append)
    assert {event["outcome"] for event in events if event["event"] == "attempt_ended"} == {"succeeded"}


def test_a_child_may_read_a_group_that_is_on_disk(sc):
    def total_twice(values):
        context = multiprocessing.get_context("fork")
        queue, walk = context.SimpleQueue(), iter(values)
        first = next(walk)
        child = context.Process(target=lambda: queue.put(sum(values)))
        child.start()
        own = first + sum(walk)
        child.join()
        return own, queue.get()

    groups = sc.range(4 * COUNT, numSlices=1).keyBy(lambda _: 0).groupByKey(1)
    assert groups.mapValues(total_twice).values().collect() == [(sum(range(4 * COUNT)),) * 2]


def test_a_pool_that_outlives_the_input_does_not_keep_a_command_waiting(sc):
    def through_a_pool(records):
        pools.append(multiprocessing.get_context("fork").Pool(1))
        yield from pools[0].map(abs, records)

    pools = []
    assert sc.parallelize([-1, -2], 1).mapPartitions(through_a_pool).pipe("sort -r").collect() == ["2", "1"]
