"""Each task of a Job is a fresh process in a folder of its own."""

import gzip
import subprocess
import sys

import pytest

from thresher import Job
from thresher.errors import InputError, JobFailed

LIBRARY = """
import atexit, collections, gzip, multiprocessing, os, sys
from thresher import Job, Step

SEEN = collections.Counter()
SHIPPED = os.path.exists("word") and open("word").read()

def double(number):
    return 2 * number

class Counting(Job):
    files = ["word.txt#word"]
    conf = {"mapreduce.map.env": "SIDE=map", "mapreduce.job.cache.files": "word.txt#again"}

    def steps(self):
        first = Step(mapper=self.tally, mapper_final=self.flush, reducer=self.add, reducer_final=self.flush)
        return [first, Step(mapper=self.tally, mapper_final=self.flush, reducer=lambda key, ns: [(key, sum(ns))])]

    def tally(self, key, value):
        SEEN[SHIPPED + os.environ["SIDE"] + open("again").read()] += int(value)
        with open("tmp", "a") as scratch:
            scratch.write("x")

    def add(self, key, counts):
        SEEN[key] += sum(counts)

    def flush(self):
        assert "thresher._driver" not in sys.modules
        if os.path.exists("tmp"):
            assert os.path.getsize("tmp") in (1, sum(SEEN.values()))
        yield from SEEN.items()

class Program(Job):
    def __init__(self, folder):
        self.folder = folder

    def mapper_init(self):
        global LOG
        LOG = gzip.open(self.folder + "/log.gz", "wt")
        atexit.register(LOG.write, "at exit")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            yield "doubled", pool.map(double, [1, 2])

    def mapper(self, offset, line):
        pass
"""


def run(folder, code):
    (folder / "library.py").write_text(LIBRARY)
    (folder / "word.txt").write_text("w")
    (folder / "in").write_text("1\n" * 200)
    program = f"import os; from library import *; print({code})"
    return subprocess.run([sys.executable, "-c", program], cwd=folder, stdout=subprocess.PIPE, text=True).stdout


def test_no_state_or_file_outlives_a_task(tmp_path):
    (tmp_path / "tmp").write_text("mine")
    conf = {"spark.master": "local[1]", "mapreduce.job.maps": 5}
    assert run(tmp_path, f"Counting().run('in', conf={conf}).pairs") == "[('wmapw', 200)]\n"
    assert (tmp_path / "tmp").read_text() == "mine"


def test_a_task_may_use_a_pool_and_ends_as_a_program_does(tmp_path):
    assert run(tmp_path, "Program(os.getcwd()).run('in').pairs") == "[('doubled', [2, 4])]\n"
    assert gzip.decompress((tmp_path / "log.gz").read_bytes()) == b"at exit"


def test_a_pool_can_be_given_a_function_of_the_script(tmp_path):
    (tmp_path / "in").write_text("1\n")
    (tmp_path / "job.py").write_text(f"{LIBRARY}\nprint(Program(os.getcwd()).run('in').pairs)")
    done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    assert done.stdout == "[('doubled', [2, 4])]\n"


def test_a_relative_path_that_was_not_shipped_is_explained(tmp_path, monkeypatch):
    class Reading(Job):
        def mapper(self, offset, line):
            open("in").close()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_text("1\n")
    with pytest.raises(JobFailed, match="list it in the job's `files`"):
        Reading().run("in")


@pytest.mark.parametrize("form", ["lines", "files"])
def test_text_that_is_not_valid_is_refused(tmp_path, form):
    (tmp_path / "in").write_bytes(b"ok\ncaf\xe9\n")
    copying = type("Copying", (Job,), {"mapper": lambda self, _, text: [(None, text)], "input_format": form})()
    with pytest.raises(InputError, match="--encoding"):
        copying.run(tmp_path / "in")
    assert "café" in copying.run(tmp_path / "in", conf={"thresher.encoding": "latin-1"}).pairs[-1][1]
    copying.input_format = f"binary_{form}"
    assert b"caf\xe9" in copying.run(tmp_path / "in").pairs[-1][1]
