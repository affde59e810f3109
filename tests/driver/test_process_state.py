"""What a program or its tasks do to their own process must not break the engine, or later tasks."""

import io
import os
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest
from support import thresher

from thresher import SparkConf, SparkContext, SparkFiles, TaskContext


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(body):
        start = "import os, signal, sys\nfrom pyspark import *\nsc = SparkContext('local[1]')\n"
        (tmp_path / "job.py").write_text(start + textwrap.dedent(body))
        return "job.py"

    return write


@pytest.fixture
def one_worker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SparkContext("local[1]", conf=SparkConf().set("spark.local.dir", "scratch")) as sc:
        yield sc


def test_a_task_leaves_the_next_its_folder_streams_and_umask(one_worker, tmp_path, capfd):
    def look(_):
        print("printed")
        os.write(1, b"written\n")
        os.umask(mask := os.umask(0))
        return os.getpid(), os.getcwd(), mask, signal.getsignal(signal.SIGPIPE)

    changes = [
        lambda _: os.chdir("/"),
        lambda _: sys.stdout.close(),
        lambda _: sys.stderr.close(),
        lambda _: os.close(1),
        lambda _: setattr(sys, "stdout", io.StringIO()),
        lambda _: setattr(sys, "stdout", None),
        lambda _: setattr(sys, "stdout", io.TextIOWrapper(sys.stdout.buffer)),
        lambda _: setattr(sys, "stdout", os.fdopen(1, "w")),
        lambda _: os.umask(0o777),
        lambda _: signal.signal(signal.SIGPIPE, signal.SIG_DFL),
    ]
    one = one_worker.range(1, numSlices=1)
    before = one.map(look).first()
    assert before[1] == str(tmp_path)
    for change in changes:
        one.foreach(change)
        capfd.readouterr()
        assert one.map(look).first() == before
        assert capfd.readouterr().err == "printed\nwritten\n"


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_job_runs_with_standard_streams_closed(script, tmp_path, closing):
    job = script("sc.range(3).map(lambda n: print(n) or n).saveAsTextFile('out'); os.write(1, b'!'); print()")
    command = ["sh", "-c", f'"$@" {closing}', "sh", sys.executable, "-m", "thresher", "submit", job]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert (tmp_path / "out/part-00000").read_text() == "0\n1\n2\n"


def test_a_script_may_close_its_standard_output(script):
    assert thresher("submit", script("print(sc.range(3).sum()); sys.stdout.close()")).returncode == 0


def test_output_that_cannot_be_printed_is_a_failure():
    command = ["sh", "-c", 'echo a | "$@" >&-', "sh", sys.executable, "-m", "thresher", "sort", "-", "-"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "standard output is closed" in done.stderr) == (1, True)


def test_sigpipe_at_its_default_kills_neither_driver_nor_worker(script):
    body = """
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)

        def stop_reading(_):
            # The driver's next assignment then meets a closed socket, as it would if this worker had just died.
            import socket, stat
            for name in os.listdir("/dev/fd"):
                try:
                    if stat.S_ISSOCK(os.fstat(int(name)).st_mode):
                        socket.socket(fileno=os.dup(int(name))).shutdown(socket.SHUT_RD)
                except OSError:
                    pass

        def restore_default(records):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            return records

        sc.range(2, numSlices=2).foreach(stop_reading)
        print(sc.range(10**6, numSlices=1).mapPartitions(restore_default).pipe("head -1").collect())
    """
    done = thresher("submit", script(body))
    assert (done.returncode, done.stdout) == (0, "['0']\n")


def test_side_files_come_back_after_scratch_is_deleted(one_worker, tmp_path):
    (tmp_path / "small").write_text("hi")
    (tmp_path / "large").write_text("x" * 10**6)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/inner").write_text("abc")
    for name in "small", "large", "folder":
        one_worker.addFile(name, recursive=True)
    os.unlink("large")
    one = one_worker.range(1, numSlices=1)
    sizes = one.flatMap(lambda _: [os.path.getsize(SparkFiles.get(n)) for n in ("small", "large", "folder/inner")])
    assert sizes.collect() == [2, 10**6, 3]
    shutil.rmtree("scratch")
    assert sizes.collect() == [2, 10**6, 3]
    os.unlink(SparkFiles.get("small"))
    assert sizes.collect() == [2, 10**6, 3]

    def delete_midway(_):
        if not TaskContext().attemptNumber():
            shutil.rmtree("scratch")
        return os.path.getsize(SparkFiles.get("small"))

    assert one.map(delete_midway).collect() == [2]


def test_a_side_files_uri_is_decoded(script, tmp_path):
    (folder := tmp_path / "my lib").mkdir()
    (folder / "helper.py").write_text("X = 4")
    (folder / "a#é.txt").write_text("hi")
    job = script(f"""
        import helper
        sc.addFile({(folder / "a#é.txt").as_uri()!r})
        print(sc.range(1).map(lambda _: (open(SparkFiles.get("a#é.txt")).read(), helper.X)).first())
    """)
    assert thresher("submit", "--py-files", (folder / "helper.py").as_uri(), job).stdout == "('hi', 4)\n"


def test_a_task_context_is_the_running_attempts_wherever_it_was_made(one_worker):
    early = TaskContext()
    found = one_worker.range(3, numSlices=3).map(lambda _: (TaskContext().partitionId(), early.partitionId()))
    assert found.collect() == [(0, 0), (1, 1), (2, 2)]


def test_changing_a_storage_level_is_caught_under_each_of_its_names(script):
    body = """
        import py4j.java_gateway, py4j.protocol, pyspark.errors
        for caught in (
            (py4j.protocol.Py4JNetworkError, py4j.protocol.Py4JJavaError),
            py4j.java_gateway.Py4JJavaError,
            pyspark.errors.UnsupportedOperationException,
        ):
            try:
                sc.range(1).cache().persist(StorageLevel.DISK_ONLY)
            except caught as error:
                print("Cannot change storage level" in str(error))
    """
    assert thresher("submit", script(body)).stdout == "True\n" * 3
