"""A run's real outcome, whatever ended it, and deleting a run with its records."""

import json
import signal
import subprocess
import sys

import pytest
from support import wait_for
from support.monitor import SAMPLE

from thresher._driver.journal import Journal, new_app_id
from thresher._monitor import views
from thresher._monitor.history import History
from thresher._monitor.log import EventLog
from thresher._monitor.units import cause
from thresher._settings import Settings

COUNTED = "sc = SparkContext('local[1]'); sc.range(3).count()\n"
FAILS_A_JOB = "try:\n    sc.range(1).map(lambda n: 1 // n).count()\nexcept Exception:\n    pass\n"


def only_run(bench):
    (run,) = History(bench.history).runs()
    return run


@pytest.mark.parametrize(
    ("program", "state", "why", "jobs"),
    [
        (COUNTED + FAILS_A_JOB, "succeeded", None, 2),
        ("SparkContext().textFile('absent').count()", "failed", "absent does not exist", 0),
        (
            "import threading; lock = threading.Lock(); SparkContext().range(1).map(lambda _: lock).count()",
            "failed",
            "lock",
            0,
        ),
        (COUNTED + "sc.range(1).saveAsTextFile('.')", "failed", "already exists", 1),
        (COUNTED + "sc.stop(); {}['late']", "failed", "KeyError: 'late'", 1),
        (COUNTED + "raise SystemExit(3)", "failed", "exited with status 3", 1),
        (COUNTED + "os.kill(os.getpid(), 2); time.sleep(60)", "cancelled", "interrupted", 1),
        ("no such syntax", "failed", "SyntaxError: invalid syntax", 0),
    ],
    ids=["handled", "input", "closure", "output", "after stop", "status", "ctrl-c", "syntax"],
)
def test_a_submitted_run_ends_as_its_program_does(bench, program, state, why, jobs):
    with bench.start("submit", bench.write(program)) as driver:
        errors = driver.communicate()[1]
    run = only_run(bench)
    assert (run["state"], run["name"], run["jobs"], driver.returncode == 0) == (state, "job.py", jobs, not why)
    assert why in run["cause"] if why else run["cause"] is None
    assert "Exception ignored" not in errors


@pytest.mark.parametrize(
    ("program", "state", "why"),
    [
        (COUNTED + "sc.stop(); int('x')", "failed", "ValueError: invalid literal"),
        ("with SparkContext('local[1]'):\n    raise SystemExit('gave up')", "failed", "gave up"),
        (COUNTED + "os.kill(os.getpid(), 15); time.sleep(60)", "cancelled", "the program was sent SIGTERM"),
        (COUNTED + FAILS_A_JOB, "failed", "ZeroDivisionError"),
        ("try:\n    import absent\nexcept ImportError:\n    SparkContext('local[1]').stop()", "succeeded", ""),
        (
            "from thresher import Job\nclass J(Job):\n  def mapper(s, k, v): pass\nJ().run('job.py', '.')",
            "failed",
            "the output",
        ),
    ],
    ids=["after stop", "with", "sigterm", "last job", "earlier error", "job's output"],
)
def test_so_does_one_under_plain_python(bench, program, state, why):
    (bench.folder / "job.py").write_text(f"import os, time; from thresher import SparkContext\n{program}")
    subprocess.run([sys.executable, "job.py"], cwd=bench.folder, env=bench.env, capture_output=True)
    run = only_run(bench)
    assert run["state"] == state and (run["cause"] or "").startswith(why)


def test_a_program_that_ends_before_its_driver_has_started_is_listed(bench):
    settings = Settings({"thresher.history.dir": str(bench.history)})
    journal = Journal([EventLog(settings).hear], settings)
    journal.program_ended(ValueError("at once"))
    journal.app_started(new_app_id(), settings, 1, 0.0)
    journal.emit("app_ended")
    assert only_run(bench)["cause"] == "ValueError: at once"


def test_a_command_that_fails_is_listed_but_a_mistyped_one_is_not(bench):
    bench.thresher("wordcount", "--no-such-flag", status=2)
    bench.thresher("history", "absent", status=1)
    assert bench.logs() == []
    bench.thresher("streaming", "-input", "absent", "-output", "out", "-mapper", "cat", status=5)
    assert "failed" in (listing := bench.thresher("history").stdout) and "absent does not exist" in listing
    assert "absent does not exist" in bench.thresher("history", "last").stdout
    assert json.loads(bench.thresher("history", "--json-runs", "last").stdout)["state"] == "failed"


def test_a_failure_after_the_driver_stopped_reaches_a_list_that_has_seen_it_succeed(bench):
    history = History(bench.history)
    with bench.start("submit", bench.write(COUNTED + "sc.stop(); input(); 1 / 0"), stdin=subprocess.PIPE) as driver:
        wait_for(lambda: [run["state"] for run in history.runs()] == ["succeeded"])
        driver.communicate("\n")
    assert [(job["state"], job["run_state"]) for job in history.jobs()] == [("succeeded", "failed")]


def test_a_killed_drivers_log_shows_how_long_it_lasted_and_what_was_printed(bench):
    program = "SparkContext().range(1, numSlices=1).foreach(lambda _: print('so far', flush=True) or time.sleep(600))"
    history = History(bench.history)

    def logged_for_long():
        lines = bench.logs()[0].read_text().split("\n")[:-1]
        return json.loads(lines[-1])["time"] > history.jobs()[0]["started"] + 2.5

    with bench.start("submit", "--conf", "thresher.profile=false", bench.write(program)) as driver:
        assert driver.stderr.readline() == "so far\n"
        wait_for(lambda: "attempt_printed" in bench.logs()[0].read_text() and logged_for_long())
        with pytest.raises(Exception, match="is still running"):
            history.delete(only_run(bench)["id"])
        driver.send_signal(signal.SIGKILL)
    (job,) = history.jobs()
    assert (job["state"], only_run(bench)["state"]) == ("dead", "dead") and job["duration"] > 2.5
    attempt = views.attempt(*history.job(job["id"]), 0)
    assert (attempt["outcome"], attempt["log"]) == ("dead", "so far\n")
    assert "stage_sampled" not in bench.logs()[0].read_text()


def test_skipped_records_are_listed_with_their_run_and_deleted_with_it(bench):
    bench.add_log(SAMPLE.read_bytes())
    bench.submit("SparkContext().range(2).map(lambda n: 1 // n).count()", "--skip-bad-records", 1)
    (new,) = (bench.history / "skipped").iterdir()
    orphan = new.with_name("app-20260101-000000-abcdef-job-3.jsonl")
    orphan.write_text('{"version": 1, "record": "0", "file": null, "position": null, "error": ""}\n')
    listing = bench.thresher("history").stdout
    assert f"skipped records: {new}" in listing and f"skipped records: {orphan}" in listing
    assert str(orphan) in bench.thresher("history", "abcdef").stdout
    bench.thresher("history", "--delete", "abcdef", new.name.partition("-job")[0])
    assert sorted(path.name for path in bench.history.rglob("*")) == [SAMPLE.name, "skipped"]
    assert "there is no run ../x" in bench.thresher("history", "--delete", "../x", status=1).stderr


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n'


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (f"task 0 of stage 1 failed:\n{TRACEBACK}ValueError: one\nNote: two\nThe record was 3", "ValueError: one"),
        (f"{TRACEBACK}KeyError: 1\n\nDuring handling of it:\n\n{TRACEBACK}my.Error: \n  two\nthree", "my.Error: two"),
        ("task 0 of stage 1 failed:\nTypeError: no frames\nThe record was 3", "TypeError: no frames"),
        ("  + Exception Group Traceback (most recent call last):\n  |   File\n  | Group: a\n  +-+-- 1", "Group: a"),
        ("\x1b[31mit was killed\x1b[0m", "it was killed"),
    ],
)
def test_an_error_is_summed_up_by_the_start_of_its_message(error, line):
    assert cause(error) == line
