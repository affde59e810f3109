"""Writing and pruning event logs."""

import fcntl
import json
import os
import signal

import pytest
from support import wait_for

from thresher._monitor.history import History
from thresher._monitor.log import EventLog, prune
from thresher._settings import Settings

SMALL_JOB = """
    print(SparkContext().parallelize(range(10), 2).map(lambda n: (n % 3, n)).reduceByKey(max).count())
"""


def events_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_a_run_leaves_a_private_versioned_log_without_secrets(bench):
    done = bench.submit(SMALL_JOB, "--conf", "spark.hadoop.fs.s3a.secret.key=hunter2")
    assert (done.stdout, done.stderr) == ("3\n", "")
    (log,) = bench.logs()
    events = events_in(log)
    assert (events[0]["event"], events[0]["version"], events[-1]["event"]) == ("app_started", 1, "app_ended")
    assert sum(event["event"] == "attempt_ended" for event in events) == 4
    assert "hunter2" not in log.read_text()
    assert (log.stat().st_mode & 0o777, bench.history.stat().st_mode & 0o777) == (0o600, 0o700)


def test_an_unwatched_run_imports_no_display_and_opens_no_port(bench):
    done = bench.submit("""
        import sys
        sc = SparkContext()
        sc.parallelize([0.4], 1).foreach(time.sleep)
        print(sorted({"rich", "starlette", "uvicorn", "thresher._monitor.model"} & sys.modules.keys()))
        import psutil
        me = psutil.Process()
        print([port for each in (me, *me.children(recursive=True)) for port in each.net_connections()])
    """)
    assert (done.stdout, done.stderr) == ("[]\n[]\n", "")


def test_the_log_can_be_turned_off(bench):
    done = bench.submit(
        "sc = SparkContext(); print(sc.range(5).count(), sc.uiWebUrl)", "-D", "spark.eventLog.enabled=false"
    )
    assert (done.stdout, bench.logs()) == ("5 None\n", [])


def test_an_unwritable_folder_costs_one_warning_and_not_the_job(bench):
    (bench.folder / "file").touch()
    done = bench.submit(SMALL_JOB, "--conf", "thresher.history.dir=file/history")
    assert done.stdout == "3\n"
    (warning,) = done.stderr.splitlines()
    assert "file/history: Not a directory" in warning and "thresher.history.dir" in warning


def test_a_log_that_can_grow_no_more_costs_one_warning_and_not_the_job(bench):
    done = bench.submit("""
        import resource
        sc = SparkContext()
        sc.range(4).count()
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        print(sum(sc.range(250, numSlices=50).count() for _ in range(4)))
    """)
    assert done.stdout == "1000\n"
    assert done.stderr.count("cannot write the event log") == 1
    assert History(bench.history).jobs()[-1]["state"] == "succeeded"


def test_a_killed_driver_is_dead_even_while_a_child_of_it_lives(bench):
    program = bench.write("""
        sc = SparkContext("local[2]")
        sc.range(1).count()
        if not os.fork():
            os.read(0, 1)
            os._exit(0)
        sc.parallelize([0, 0, 600], 3).foreach(time.sleep)
    """)
    history = History(bench.history)
    read, write = os.pipe()
    with open(read) as waits, open(write, "w"), bench.start("submit", program, stdin=waits) as driver:
        wait_for(lambda: [job["tasks_done"] for job in history.jobs()[:-1]] == [2])
        assert history.jobs()[0]["state"] == "running"
        driver.send_signal(signal.SIGKILL)
        driver.wait()
        for reader in history, History(bench.history):
            dead, earlier = reader.jobs()
            assert (dead["state"], dead["tasks_done"], dead["tasks"], earlier["state"]) == ("dead", 2, 3, "succeeded")


@pytest.mark.parametrize("odd", ["é\n\u2028\0", "\ud800", 1 << 70, float("inf"), b"bytes", {1: 2}])
def test_any_value_in_an_event_gives_one_line(tmp_path, odd):
    log = EventLog(Settings({"thresher.history.dir": str(tmp_path)}))
    log.hear({"event": "app_started", "time": 1.0, "app": "app-1"})
    log.hear({"event": "warning", "time": 2.0, "text": odd})
    log.hear({"event": "app_ended", "time": 3.0})
    assert events_in(tmp_path / "app-1.jsonl")[1]["text"] == json.loads(json.dumps(odd, default=str))


def test_a_long_job_logs_its_progress_ever_less_often(tmp_path):
    log = EventLog(Settings({"thresher.history.dir": str(tmp_path)}))
    log.hear({"event": "app_started", "time": 0.0, "app": "app-1"})
    for beat in range(2 * 3600):
        log.hear({"event": "attempt_progressed", "time": beat / 2, "attempt": 0})
    log.hear({"event": "app_ended", "time": 3600.0})
    times = [event["time"] for event in events_in(tmp_path / "app-1.jsonl")[1:-1]]
    assert times[:3] == [0, 0.5, 1] and times[-1] > 3560 and len(times) < 400


def old_logs(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        path = folder / f"app-{number}.jsonl"
        path.write_bytes(b"x" * 100)
        os.utime(path, (number, number))


@pytest.mark.parametrize(("runs", "size"), [(3, 10_000), (100, 350)])
def test_pruning_keeps_the_newest_the_live_and_whatever_is_not_a_log(tmp_path, runs, size):
    old_logs(tmp_path, 8)
    (tmp_path / "notes.jsonl").write_text("mine")
    (tmp_path / "app-folder.jsonl").mkdir()
    os.utime(tmp_path / "app-folder.jsonl", (0, 0))
    with open(tmp_path / "app-1.jsonl") as live:
        fcntl.flock(live, fcntl.LOCK_EX)
        prune(str(tmp_path), runs, size)
    assert sorted(path.stem for path in tmp_path.iterdir()) == [
        "app-1",
        "app-5",
        "app-6",
        "app-7",
        "app-folder",
        "notes",
    ]


def test_one_huge_log_does_not_take_the_others_with_it(tmp_path):
    old_logs(tmp_path, 2)
    (tmp_path / "app-huge.jsonl").write_bytes(b"x" * 5000)
    prune(str(tmp_path), 100, 1000)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["app-0", "app-1"]


def test_every_run_prunes(bench):
    old_logs(bench.history, 5)
    bench.submit(SMALL_JOB, "--conf", "thresher.history.maxRuns=2")
    assert len(bench.logs()) == 2 and bench.history / "app-4.jsonl" in bench.logs()
