"""What workers tell of a job that fails, logs or is slow."""

import logging
import pickle
import pstats
import subprocess
import sys
import threading

import pytest
from support import thresher

from thresher import Job, SparkContext
from thresher.errors import JobFailed

LONG = "x" * 5000


@pytest.fixture(scope="module")
def sc():
    with SparkContext("local[1]") as context:
        yield context


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_text("1\n" * 200_000 + f"{LONG}\n2\n")
    return str(tmp_path / "in")


def failure_of(action):
    with pytest.raises(JobFailed) as caught:
        action()
    return caught.value


def each(lines):
    for line in lines:
        yield int(line)


@pytest.mark.parametrize(
    ("parse", "record", "position"),
    [
        (lambda lines: lines.map(int), LONG, 400_000),
        (lambda lines: lines.map(lambda line: eval("[line]")).map(lambda row: eval("int(row[0])")), [LONG], 400_000),
        (lambda lines: lines.mapPartitions(each), LONG, 400_000),
        (lambda lines: lines.map(str.upper).cache().map(int), LONG.upper(), None),
    ],
    ids=["first function", "later function", "mapPartitions", "cached"],
)
def test_a_failure_has_its_whole_record_its_place_and_its_cause(sc, source, parse, record, position):
    failure = failure_of(parse(sc.textFile(source)).sum)
    assert (failure.record, failure.file, failure.position) == (record, source, position), str(failure)
    assert type(failure.__cause__) is ValueError and "invalid literal" in str(failure.__cause__)
    assert source in str(failure) and "The record was" in str(failure) and len(str(failure)) < 3000
    assert pickle.loads(pickle.dumps(failure)).record == record


def test_what_is_not_known_is_left_out(sc, source):
    for action, record in [
        (sc.textFile(source).map(lambda line: 1 // (line != "1")).count, "1"),  # which of many?
        (sc.textFile(source).repartition(2).map(int).count, LONG),
        (sc.textFile(source).mapPartitions(lambda lines: [len(list(lines)) // 0]).count, None),
        (sc.range(1).map(lambda _: threading.Lock()).map(len).count, None),
    ]:
        failure = failure_of(action)
        assert (failure.record, failure.position) == (record, None)


def test_a_cause_arrives_however_it_pickles(sc):
    class Awkward(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{code}: {reason}")
            self.code, self.lock = code, threading.Lock()

    def fail(_):
        raise Awkward(7, "no")

    cause = failure_of(sc.range(1).map(fail).count).__cause__
    assert (type(cause), str(cause), cause.code) == (Awkward, "7: no", 7)


def test_a_job_and_an_mrjob_job_have_them_too(source, tmp_path):
    failure = failure_of(lambda: type("Parse", (Job,), {"mapper": lambda _, at, line: [(int(line), 1)]})().run(source))
    assert (failure.record, failure.position, type(failure.__cause__)) == ((400_000, LONG), 400_000, ValueError)
    (tmp_path / "job.py").write_text("""
from mrjob.job import MRJob
class Parse(MRJob):
    def mapper(self, _, line):
        yield int(line), 1
try:
    Parse(["--no-conf", "in"]).make_runner().run()
except Exception as failure:
    print(len(failure.record), failure.file, failure.position, type(failure.__cause__).__name__)
""")
    assert thresher("submit", "job.py", cwd=tmp_path).stdout == f"5000 {source} 400000 ValueError\n"


def test_logging_follows_the_drivers_levels_and_handlers(sc, caplog):
    def speak(number):
        log = logging.getLogger("daily.job")
        log.debug("debug")
        log.info("info %d", number, extra={"lock": threading.Lock(), "ids": [1]})
        try:
            raise KeyError("lost")
        except KeyError:
            log.exception("failed")

    for level, expected in [
        ("INFO", ["info 1", "failed"]),
        ("ERROR", ["failed"]),
        ("DEBUG", ["debug", "info 1", "failed"]),
    ]:
        caplog.clear()
        with caplog.at_level(level, "daily"):
            sc.range(2, numSlices=2).filter(bool).foreach(speak)
        assert [message.partition("] ")[2] for message in caplog.messages] == expected
    record = caplog.records[1]
    assert record.getMessage().startswith("[task 1 of stage ") and record.processName.startswith("task 1 of")
    assert (record.funcName, record.ids) == ("speak", [1])
    assert "KeyError: 'lost'" in caplog.text


@pytest.mark.parametrize(
    ("module", "task", "shown", "kept"),
    [
        ("", "", ["warning"], []),
        ("logging.basicConfig(level='INFO')", "", ["info", "warning"], []),
        ("logging.basicConfig(level='INFO', filename='log')", "", [], ["info", "warning"]),
        ("", "logging.basicConfig(level='INFO')", ["info", "warning"], []),
        ("", "logging.basicConfig(level='INFO', filename='log')", [], ["info", "warning"]),
    ],
)
def test_each_line_is_logged_once_wherever_logging_is_set_up(module, task, shown, kept, tmp_path):
    code = f"import logging\n{module}\ndef speak(_):\n {task}\n logging.info('info')\n logging.warning('warning')"
    (tmp_path / "speaker.py").write_text(code)
    (tmp_path / "log").touch()
    program = "import speaker, thresher; thresher.SparkContext('local[1]').range(1).foreach(speaker.speak)"
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True).stderr
    assert [line.partition("[task 0 of stage 0] ")[2] for line in printed.splitlines()] == shown
    assert [line.split(":")[-1].split()[-1] for line in (tmp_path / "log").read_text().splitlines()] == kept


PROFILED = """
import sys
from pyspark import BasicProfiler, SparkContext

class Brief(BasicProfiler):
    def show(self, id):
        print("brief", sum(calls[0] for (_, _, name), calls in self.stats().stats.items() if name == "square"))

def square(number):
    return number * number

sc = SparkContext("local[2]", **({"profiler_cls": Brief} if "brief" in sys.argv else {}))
sc.parallelize(range(100), 4).map(square).sum()
if "dump" in sys.argv:
    sc.dump_profiles("asked")
elif "twice" in sys.argv:
    sc.show_profiles()
    sc.show_profiles()
"""


def test_profiles_are_shown_once_or_dumped(tmp_path):
    (tmp_path / "job.py").write_text(PROFILED)

    def run(*arguments):
        done = thresher("submit", "--conf", "spark.python.profile=true", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    shown = run("job.py", "twice")
    assert shown.count("Profile of RDD<id=") == 1 and "job.py:9(square)" in shown
    assert run("job.py", "brief") == "brief 100\n"
    assert run("job.py", "dump") == run("--conf", "spark.python.profile.dump=at-exit", "job.py") == ""
    for folder in "asked", "at-exit":
        [path] = (tmp_path / folder).glob("rdd_*.pstats")
        assert pstats.Stats(str(path)).stats["job.py", 9, "square"][0] == 100
