"""`pyspark` and `mrjob` as Thresher's names in modules, test suites and their child processes."""

import os
import subprocess
import sys

import pytest
from support import cases, thresher

SUITE = """
import pytest
from pyspark import SparkContext, TaskContext
from library import partition

def double(number):
    return 2 * number, TaskContext.get().partitionId()

def test_it():
    with SparkContext("local[1]") as sc:
        assert sc.range(2, numSlices=2).map(double).collect() == [(0, 0), (2, 1)]
        assert sc.range(2, numSlices=2).map(partition).collect() == [0, 1]
"""
JOB = """
import multiprocessing
from mrjob.job import MRJob
from mrjob.step import MRStep, SparkStep
from .text import words

def count(line):
    return len(words(line))

class Count(MRJob):
    def mapper(self, _, line):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield "words", pool.map(count, [line])

    def copy(self, source, target):
        from pyspark import SparkContext
        SparkContext("local[1]").textFile(source).saveAsTextFile(target)

    def steps(self):
        return [MRStep(mapper=self.mapper), SparkStep(self.copy)]

if __name__ == "__main__":
    Count.run()
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def project(tmp_path):
    """With a stand-in for the real package installed, whose TaskContext knows nothing."""
    files = {
        "site-packages/pyspark/__init__.py": "class TaskContext:\n    get = staticmethod(lambda: None)",
        "library.py": "import pyspark\ndef partition(_):\n    return pyspark.TaskContext.get().partitionId()",
        "test_job.py": SUITE,
    }
    write(tmp_path, files)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site-packages")}
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("options", cases([["-n", "1"]], [[], ["-n", "1"]]), ids=str)
def test_pytest_runs_under_submit(project, options):
    done = project("-m", "thresher", "submit", "-m", "pytest", "-q", *options)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout


def test_a_conftest_installs_the_names(project, tmp_path):
    write(tmp_path, {"conftest.py": "import thresher\nthresher.install()\nthresher.install()"})
    done = project("-m", "pytest", "-q", "--import-mode=importlib")
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout


def test_installing_too_late_fails(project):
    assert "the real pyspark was imported from" in project("-c", "import library, thresher; thresher.install()").stderr


@pytest.mark.parametrize("use", ["import library; rdd.count()", "rdd.foreach(lambda _: __import__('library'))"])
def test_a_program_that_mixes_the_two_is_told_once(project, use):
    done = project("-c", f"import thresher; rdd = thresher.SparkContext('local[1]').range(2); {use}; rdd.count()")
    assert (done.returncode, done.stderr.count("call thresher.install()")) == (0, 1)


@pytest.mark.parametrize("runner", cases(["local"], ["inline", "local"]))
def test_an_mrjob_job_inside_a_package(runner, tmp_path):
    write(tmp_path, {"pkg/__init__.py": "", "pkg/text.py": "words = str.split", "pkg/job.py": JOB})
    done = thresher("submit", "-m", "pkg.job", "-r", runner, "--num-cores", "1", input="a b\n", cwd=tmp_path)
    assert done.stdout == '"words"\t[2]\n', done.stderr


def test_a_module_is_run_as_python_runs_it(tmp_path):
    report = "import sys; print(sys.argv, sys.path[0], __name__, __package__, __file__, __spec__.name); sys.exit(3)"
    write(tmp_path, {"pkg/__init__.py": "", "pkg/__main__.py": report, "broken/__init__.py": "import absent"})
    arguments = ["-m", "pkg", "--master", "-m", "--", "-h"]
    expected = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
    done = thresher("submit", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (3, expected.stdout)
    assert (
        thresher("submit", "-m", "no.such", cwd=tmp_path).stderr
        == "thresher: there is no module named no.such to run\n"
    )
    assert "No module named 'absent'" in thresher("submit", "-m", "broken.job", cwd=tmp_path).stderr
