"""What is kept between jobs, and for how long."""

import gc
import os
import time
from operator import add
from pathlib import Path

import psutil
import pytest
from support import cases

from thresher import StorageLevel
from thresher._rdd.api import job_control
from thresher.errors import UsageError

ROUNDS = cases(200, 500)


def scratch_files(sc):
    return sum(len(names) for _, _, names in os.walk(Path(sc._driver.files_dir).parent))


def tasks_of_last_job(sc):
    return sum(stage.completed for stage in sc._driver.jobs()[-1].stages.values())


def settles(condition, collect=True):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        if collect:
            gc.collect()
        time.sleep(0.02)
    return condition()


def counted(sc, size=6):
    calls = sc.accumulator(0)
    return calls, sc.range(size, numSlices=2).map(lambda n: calls.add(1) or (n % 2, n))


def test_later_actions_reuse_shuffle_output(sc):
    calls, pairs = counted(sc)
    sums = pairs.reduceByKey(add)
    assert (sums.count(), sums.values().sum(), calls.value) == (2, 15, 6)
    sums.cleanShuffleDependencies()
    assert (sums.count(), tasks_of_last_job(sc)) == (2, 4)
    assert (sums.count(), tasks_of_last_job(sc)) == (2, 2)


@pytest.mark.parametrize("level", [StorageLevel.MEMORY_ONLY, StorageLevel.DISK_ONLY])
def test_a_cache_is_lazy_and_computed_once_until_unpersisted(sc, level):
    calls, pairs = counted(sc)
    pairs.persist(level)
    assert (calls.value, pairs.first(), calls.value) == (0, (0, 0), 3)
    assert (pairs.count(), pairs.keys().sum(), calls.value) == (6, 3, 6)
    assert (pairs.unpersist().count(), pairs.count(), calls.value) == (6, 6, 18)


def test_caching_does_not_grow_a_worker(sc):
    def resident():
        sizes = sc.range(8, numSlices=8).map(lambda _: psutil.Process().memory_info())
        return sizes.map(lambda size: size.rss - size.shared).max()

    before = resident()
    cached = sc.range(3000, numSlices=2).map(lambda n: os.urandom(100_000)).cache()
    assert cached.map(len).sum() == cached.map(len).sum() == 300_000_000
    assert resident() - before < 50_000_000


def test_a_broadcast_is_loaded_once_per_worker(sc, tmp_path):
    def note_load():
        with open(tmp_path / "loads", "a") as file:
            print(os.getpid(), file=file)
        return 7

    class Loud:
        def __reduce__(self):
            return note_load, ()

    shared = sc.broadcast(Loud())
    for _ in range(3):
        assert sc.range(10, numSlices=10).map(lambda _: shared.value).sum() == 70
    loads = (tmp_path / "loads").read_text().split()
    assert len(loads) == len(set(loads)) <= 2


def test_a_checkpoint_cuts_the_lineage(sc, tmp_path, capsys):
    calls, pairs = counted(sc)
    sums = pairs.reduceByKey(add, 3)
    with pytest.raises(UsageError, match="setCheckpointDir"):
        sums.checkpoint()
    sc.setCheckpointDir(tmp_path)
    sums.checkpoint()
    doubled = sums.join(sums).mapValues(sum)
    assert not sums.isCheckpointed()
    assert doubled.collect() == [(0, 12), (1, 18)]
    assert sums.isCheckpointed()
    doubled.explain()
    plan = capsys.readouterr().out
    assert "checkpoint" in plan
    assert "reduceByKey" not in plan
    assert "wide" not in plan
    assert sc.pickleFile(sums.getCheckpointFile()).collect() == sums.collect() == [(0, 6), (1, 9)]
    assert calls.value == 6


def test_a_checkpoint_of_a_cached_rdd_in_a_loop(sc, tmp_path):
    sc.setCheckpointDir(tmp_path)
    numbers = sc.range(4, numSlices=2)
    for _ in range(5):
        previous, numbers = numbers, numbers.map(lambda n: n + 1).cache()
        numbers.checkpoint()
        numbers.count()
        previous.unpersist()
    assert numbers.glom().collect() == [[5, 6], [7, 8]]


ROUND = {
    "map": lambda sc, pairs: pairs.mapValues(lambda n: n + 1),
    "shuffle": lambda sc, pairs: pairs.map(lambda kv: (kv[0], kv[1] + 1)).reduceByKey(add, 2),
    "join": lambda sc, pairs: pairs.join(pairs.mapValues(lambda _: 1).cache(), 2).mapValues(sum).cache(),
    "union": lambda sc, pairs: pairs.union(sc.emptyRDD()).mapValues(lambda n: n + 1),
}


@pytest.mark.parametrize("kind", ["map", "shuffle", "union"])
def test_a_loop_of_500_rounds_with_one_action(sc, kind):
    pairs = sc.parallelize([("a", 0), ("b", 10)], 2)
    for _ in range(500):
        pairs = ROUND[kind](sc, pairs)
    assert pairs.collectAsMap() == {"a": 500, "b": 510}


@pytest.mark.parametrize("kind", ["map", "shuffle", "join"])
def test_a_loop_with_an_action_in_each_round_keeps_work_and_disk_bounded(sc, kind):
    pairs = sc.parallelize([("a", 0), ("b", 10)], 2)
    before = scratch_files(sc)
    for done in range(1, ROUNDS + 1):
        pairs = ROUND[kind](sc, pairs)
        assert pairs.values().sum() == 10 + 2 * done
    assert tasks_of_last_job(sc) <= 8
    assert settles(lambda: scratch_files(sc) <= before + 10)


def test_a_loop_does_not_pile_up_broadcasts(sc, monkeypatch):
    monkeypatch.setattr(job_control, "_SHARED_BYTES_PER_COLLECTION", 2500)
    gc.disable()
    try:
        for _ in range(12):
            shared = sc.broadcast(bytes(1000))
            assert sc.range(1).map(lambda n, shared=shared: (n, shared is None)).partitionBy(1).count() == 1
        assert settles(lambda: len(list(Path(sc._driver.files_dir).parent.glob("shared-*"))) <= 5, collect=False)
    finally:
        gc.enable()


def test_a_union_grown_in_a_loop_is_not_stored(sc):
    united = sc.emptyRDD()
    for n in range(600):
        united += sc.parallelize([n], 1)
    assert united.collect() == list(range(600))
    assert tasks_of_last_job(sc) == 600


def test_stored_data_goes_with_the_last_rdd_that_needs_it(sc):
    gc.collect()
    sc.range(1).count()
    shared = sc.broadcast(list(range(1000)))
    before = scratch_files(sc)
    sums = sc.range(100, numSlices=40).map(lambda n, table=shared: (n, table.value[n])).reduceByKey(add).cache()
    del shared
    assert sums.count() == 100
    assert scratch_files(sc) > before + 20
    del sums
    assert settles(lambda: scratch_files(sc) < before)
