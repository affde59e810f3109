"""With `spark.python.worker.reuse=false`, each attempt has a process of its own."""

import os
import signal
import sys
import time

import pytest
from support import wait_for
from support.hadoop import gone

from thresher import SparkConf, SparkContext, TaskContext
from thresher.errors import JobCancelled, JobFailed


@pytest.fixture(scope="module")
def sc():
    conf = SparkConf().set("spark.python.worker.reuse", "false").set("spark.network.timeout", "2s")
    with SparkContext("local[1]", conf=conf) as context:
        yield context


def test_nothing_outlives_a_task(sc):
    def look(_):
        import random

        import numpy

        sys.seen = getattr(sys, "seen", 0) + 1
        return sys.seen, os.getpid(), random.random(), numpy.random.random()

    seen, *distinct = zip(*sc.range(4, numSlices=4).map(look).collect(), strict=True)
    assert seen == (1, 1, 1, 1)
    assert [len(set(values)) for values in distinct] == [4, 4, 4]


@pytest.mark.parametrize(
    ("die", "message"),
    [(lambda _: os._exit(0), "exited with status 0"), (lambda _: os.kill(os.getpid(), signal.SIGTERM), "SIGTERM")],
)
def test_a_death_is_reported_as_it_was(sc, die, message):
    with pytest.raises(JobFailed, match=message):
        sc.range(1, numSlices=1).map(die).collect()


def test_a_frozen_task_is_replaced_and_a_busy_one_is_not(sc):
    def work(_):
        if not (attempt := TaskContext.get().attemptNumber()):
            os.kill(os.getpid(), signal.SIGSTOP)
        sys.setswitchinterval(100)  # which silences its heartbeat
        end = time.monotonic() + 3
        while time.monotonic() < end:
            pass
        return attempt

    assert sc.range(1, numSlices=1).map(work).collect() == [1]


def test_cancelling_kills_the_process(sc, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    def hang(_):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(1000)

    with ThreadPoolExecutor() as pool:
        job = pool.submit(sc.range(1, numSlices=1).foreach, hang)
        [pid] = wait_for(lambda: os.listdir(tmp_path))
        sc.cancelAllJobs()
        assert isinstance(job.exception(), JobCancelled)
    wait_for(lambda: gone(pid))
