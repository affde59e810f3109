"""Jobs from several threads, and cancelling them."""

import time
from concurrent.futures import ThreadPoolExecutor
from operator import add

import pytest
from support import wait_for

from thresher import InheritableThread, TaskContext
from thresher.errors import JobCancelled


def test_threads_share_rdds_and_accumulators(sc):
    calls = sc.accumulator(0)
    sums = sc.range(100, numSlices=4).map(lambda n: calls.add(1) or (n % 10, n)).reduceByKey(add).cache()
    with ThreadPoolExecutor(8) as pool:
        totals = list(pool.map(lambda factor: sums.values().map(lambda n: n * factor).sum(), range(24)))
    assert totals == [4950 * factor for factor in range(24)]
    assert calls.value == 100


@pytest.mark.parametrize(
    ("label", "cancel"),
    [
        (lambda sc: sc.setJobGroup("slow", "sleeps"), lambda sc: sc.cancelJobGroup("slow")),
        (lambda sc: sc.addJobTag("slow"), lambda sc: sc.cancelJobsWithTag("slow")),
    ],
)
def test_cancelling_ends_only_the_jobs_named(sc, tmp_path, label, cancel):
    def labelled():
        label(sc)
        sc.range(1, numSlices=1).foreach(lambda _: ((tmp_path / "slow").touch(), time.sleep(600)))

    def wait_for_release(n):
        (tmp_path / "other").touch()
        while not (tmp_path / "release").exists():
            time.sleep(0.01)
        return n

    with ThreadPoolExecutor(2) as pool:
        slow, other = pool.submit(labelled), pool.submit(sc.parallelize([7], 1).map(wait_for_release).sum)
        wait_for(lambda: (tmp_path / "slow").exists() and (tmp_path / "other").exists())
        cancel(sc)
        error = slow.exception()
        (tmp_path / "release").touch()
        assert other.result() == 7
    assert isinstance(error, JobCancelled)
    assert "slow" in str(error)


def test_status_of_a_job_that_is_then_cancelled(sc):
    tracker = sc.statusTracker()

    def run():
        sc.setJobGroup("watched", "one task of three never ends")
        sc.parallelize([0, 0, 600], 3).foreach(time.sleep)

    def stage():
        jobs = [tracker.getJobInfo(job) for job in tracker.getJobIdsForGroup("watched")]
        return tracker.getStageInfo(jobs[0].stageIds[0]) if jobs and jobs[0].stageIds else None

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        wait_for(lambda: stage() and stage()[3:6] == (3, 1, 2))
        jobs, stages = tracker.getActiveJobsIds(), tracker.getActiveStageIds()
        status = tracker.getJobInfo(jobs[0]).status
        sc.cancelAllJobs()
        assert isinstance(running.exception(), JobCancelled)
    assert (jobs, stages, status) == (tracker.getJobIdsForGroup("watched"), [stage().stageId], "RUNNING")
    assert (tracker.getJobInfo(jobs[0]).status, tracker.getActiveJobsIds()) == ("FAILED", [])
    assert tracker.getJobInfo(10**9) is tracker.getStageInfo(10**9) is None
    assert sc.range(3).count() == 3


def test_local_properties_belong_to_a_thread_and_its_heirs(sc):
    seen = []

    def look():
        seen.append(sc.range(1).map(lambda _: TaskContext.get().getLocalProperty("owner")).first())
        sc.setLocalProperty("owner", "child")

    heir = InheritableThread(target=look)
    sc.setLocalProperty("owner", "main")
    heir.start()
    heir.join()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(look).result()
    assert (seen, sc.getLocalProperty("owner")) == (["main", None], "main")
