"""The master `inline`: tasks in the program's own process, where its tools reach them."""

import json
import logging
import os
import sys
import threading
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from operator import add
from unittest import mock

import pexpect
import pytest
from support import thresher
from support.hadoop import parts
from support.mrjobs import FRUIT, ours

from thresher import Job, SparkConf, SparkContext, SparkFiles, TaskContext
from thresher.errors import JobCancelled, JobFailed, UsageError


@pytest.fixture(scope="module")
def sc():
    conf = SparkConf().set("thresher.memory", "1m").set("spark.executorEnv.ONLY_IN_TASKS", "yes")
    with SparkContext("inline", conf=conf) as context:
        yield context


def test_the_same_plan_shuffle_and_commit(sc, tmp_path):
    (tmp_path / "side").write_text("5")
    sc.addFile(tmp_path / "side")
    seen, offset = sc.accumulator(0), sc.broadcast(1)

    def pair(number):
        seen.add(1)
        return number % 5000, offset.value

    counts = sc.range(30_000, numSlices=3).map(pair).reduceByKey(add, 2).cache()
    counts.sortByKey().keys().saveAsTextFile(tmp_path / "out")
    assert "".join(parts(tmp_path / "out")).split() == list(map(str, range(5000)))
    assert Counter(counts.join(counts).values().toLocalIterator()) == {(6, 6): 5000}
    assert seen.value == 30_000

    def look(_):
        return os.getpid(), TaskContext.get().partitionId(), os.environ["ONLY_IN_TASKS"], SparkFiles.get("side")

    assert sc.range(2, numSlices=2).map(look).collect()[1] == (os.getpid(), 1, "yes", SparkFiles.get("side"))
    assert (TaskContext.get(), os.environ.get("ONLY_IN_TASKS")) == (None, None)


def test_functions_are_captured_as_for_workers_and_classes_are_left_as_they_were(sc):
    class Tally:
        seen = Counter()  # noqa: RUF012

    def tally(number):
        Tally.seen["n"] += 1
        return Tally.seen["n"]

    original = Tally.seen
    assert sc.range(4, numSlices=2).map(tally).collect() == [1, 2, 1, 2]
    assert Tally.seen is original and not original


def test_patches_and_caplog_reach_tasks(sc, monkeypatch, caplog):
    monkeypatch.setattr(json, "loads", fake := mock.Mock(return_value="patched"))
    caplog.set_level(logging.INFO)
    parsed = sc.parallelize(["1"]).map(lambda text: logging.getLogger("job").info("saw %s", text) or json.loads(text))
    assert parsed.collect() == ["patched"]
    fake.assert_called_once_with("1")
    assert caplog.messages == ["saw 1"]


def test_a_failure_has_the_exception_itself_and_an_interrupt_reaches_the_caller(sc):
    def fail(kind):
        raise kind("mine")

    with pytest.raises(JobFailed) as failure:
        sc.parallelize([KeyError]).foreach(fail)
    assert traceback.extract_tb(failure.value.__cause__.__traceback__)[-1].name == "fail"
    with pytest.raises(KeyboardInterrupt):
        sc.parallelize([KeyboardInterrupt]).foreach(fail)
    with pytest.raises(UsageError, match="from within a task"):
        sc.range(1).foreach(lambda _: SparkContext._active_spark_context.range(1).count())
    assert sc.range(3).count() == 3


def test_a_tasks_threads_are_in_it_and_the_programs_are_not(sc, monkeypatch):
    monkeypatch.setattr(threading, "meeting", threading.Barrier(2, timeout=60), raising=False)
    total = sc.accumulator(0)

    def work(numbers):
        with ThreadPoolExecutor(1) as pool:
            list(pool.map(total.add, numbers))
        threading.meeting.wait()
        threading.meeting.wait()

    for cancels in False, True:
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(sc.range(4, numSlices=1 + cancels).foreachPartition, work)
            threading.meeting.wait()
            assert (TaskContext.get(), total.value) == (None, 6 * cancels)
            if cancels:
                sc.cancelAllJobs()
            threading.meeting.wait()
            assert isinstance(job.exception(), JobCancelled) == cancels
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: sc.range(n, numSlices=3).sum(), range(8))) == [0, 0, 1, 3, 6, 10, 15, 21]


def test_a_job_leaves_the_process_as_it_was(tmp_path):
    (tmp_path / "in").write_text("a\n")
    job = type("Where", (Job,), {"mapper": lambda self, _, line: [(os.getpid(), os.environ["SIDE"])]})()
    before = os.getcwd(), list(sys.path), set(os.environ) - {"PYTEST_CURRENT_TEST"}
    conf = {"spark.master": "inline", "mapreduce.map.env": "SIDE=map"}
    assert job.run(tmp_path / "in", conf=conf).pairs == [(os.getpid(), "map")]
    assert (os.getcwd(), sys.path, set(os.environ) - {"PYTEST_CURRENT_TEST"}) == before


@pytest.mark.parametrize("case", ["Steps", "Streams", "Unpicklable", "Commands"])
def test_mrjob_gives_what_workers_give(case):
    found, expected = (ours(case, engine=["--master", master], input=FRUIT) for master in ("inline", "local[1]"))
    assert found.stdout == expected.stdout != b"", found.stderr


SCRIPTS = {
    "rdd": """
from pyspark import SparkContext
def double(line):
    breakpoint()
    return line * 2
print(SparkContext().textFile("in").map(double).collect())
""",
    "job": """
from thresher import Job
class Double(Job):
    def mapper(self, _, line):
        breakpoint()
        yield None, line * 2
print(Double().run("in").pairs)
""",
    "mrjob": """
from mrjob.job import MRJob
class Double(MRJob):
    def mapper(self, _, line):
        breakpoint()
        yield None, line * 2
if __name__ == "__main__":
    Double.run()
""",
}


@pytest.mark.parametrize("door", SCRIPTS)
def test_pdb_on_a_terminal(door, tmp_path):
    (tmp_path / "in").write_text("ab\n")
    (tmp_path / "job.py").write_text(SCRIPTS[door])
    arguments = ["-m", "thresher", "submit", "--master", "inline", "job.py", "in"]
    with pexpect.spawn(sys.executable, arguments, cwd=tmp_path, encoding="utf-8", timeout=60) as terminal:
        for typed, shown in [("p line.upper()", "'AB'"), ("continue", "abab")]:
            terminal.expect_exact("(Pdb) ")
            terminal.sendline(typed)
            terminal.expect_exact(shown)
        assert "Pdb" not in terminal.read()
    assert terminal.exitstatus == 0
    elsewhere = thresher("submit", "job.py", "in", cwd=tmp_path)
    assert elsewhere.returncode and "job.py:" in elsewhere.stderr and "--master inline" in elsewhere.stderr


def test_coverage_sees_the_lines_of_tasks(tmp_path):
    (tmp_path / "in").write_text("ab\n")
    (tmp_path / "job.py").write_text(SCRIPTS["rdd"].replace("breakpoint()", "line = line.upper()"))
    thresher("submit", "--master", "inline", "-m", "coverage", "run", "--include=job.py", "job.py", cwd=tmp_path)
    assert thresher("submit", "-m", "coverage", "report", "--format=total", cwd=tmp_path).stdout == "100\n"


def test_quitting_pdb_ends_pytest(tmp_path):
    (tmp_path / "in").write_text("ab\n")
    (tmp_path / "job.py").write_text(SCRIPTS["rdd"])
    (tmp_path / "test_it.py").write_text("def test_it():\n    import job")
    done = thresher("submit", "--master", "inline", "-m", "pytest", input="p line.upper()\nq\ny\n", cwd=tmp_path)
    assert "'AB'" in done.stdout and "JobFailed" not in done.stdout
