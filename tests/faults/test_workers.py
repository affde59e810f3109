"""Workers that are killed, crash or freeze."""

from collections import Counter
from signal import SIGKILL, SIGSEGV, SIGSTOP

import psutil
import pytest
from support.doors import DOORS, MAPS, THRESHER, every_door, text

PHASES = ["read", "store", "fetch", "write", "sync"]
# On a loaded machine so short a timeout may also end a healthy attempt, hence the spare ones.
IMPATIENT = {"spark.network.timeout": "1s", "spark.task.maxFailures": 20}


def strike_once_in_each(phases, run, number):
    remaining = list(phases)
    for pause in run:
        if pause.in_worker and pause.phase in remaining:
            remaining.remove(pause.phase)
            run.signal(pause.pid, number)
    assert not remaining, run.stderr


@pytest.mark.parametrize("number", [SIGKILL, SIGSEGV], ids=["killed", "segfault"])
@pytest.mark.parametrize("door", DOORS)
def test_a_worker_dies_in_every_phase(site, undisturbed, door, number):
    run = site.start(door)
    strike_once_in_each(PHASES, run, number)
    site.check_success(run)
    assert site.saved() == undisturbed(door)[0]


@every_door(or_only=["streaming"])
def test_a_worker_freezes_in_every_phase(site, undisturbed, door):
    run = site.start(door, IMPATIENT)
    strike_once_in_each(PHASES, run, SIGSTOP)
    site.check_success(run)
    assert site.saved() == undisturbed(door)[0]


@every_door(or_only=["job", "wordcount"])
def test_failed_reducers_rerun_no_map(site, door):
    run = site.start(door)
    strike_once_in_each(["fetch", "write", "sync"], run, SIGKILL)
    site.check_success(run)
    assert list(Counter(run.stored()).values()) == [1] * MAPS


def test_a_worker_dies_as_it_spills(site):
    site.write(text(4000, vocabulary=100_000))
    run = site.start("rdd", options=["--memory", "256k"])
    run.signal(run.until("spill").pid, SIGKILL)
    site.check_success(run)


@every_door(or_only=["rdd", "streaming"])
def test_a_task_gets_four_attempts(site, door):
    run = site.start(door)
    for pause in run:
        if pause.at("read") and pause.path.name == "2.txt":
            run.signal(pause.pid, SIGSEGV)
    message = site.check_failure(run)
    assert len(run.reads("2.txt")) == 4
    assert "failed 4 times" in message and "SIGSEGV" in message


@pytest.mark.parametrize(
    ("door", "setting"),
    [
        ("rdd", "spark.task.maxFailures"),
        ("mrjob", "spark.task.maxFailures"),
        ("job", "mapreduce.map.maxattempts"),
        ("streaming", "mapred.map.max.attempts"),
    ],
)
def test_an_error_in_the_users_code_is_retried_if_that_is_asked_for(site, door, setting):
    """The last line of a file is bad for two attempts, which have counted all the others by then."""
    file, fault = site.input / "2.txt", site.root / "fault"
    file.write_text(file.read_text()[:-1] + " FOR-NOW\n")
    fault.write_text("on\n")
    run = site.start(door, {setting: 3}, variables={"PASSING_FAULT": str(fault)})
    for _ in run:
        if len(run.reads("2.txt")) == 3:
            fault.unlink()
            break
    run.reads("2.txt")[-1].release()
    site.check_success(run)


def test_a_task_that_always_freezes_fails_by_naming_the_timeout(site):
    run = site.start("rdd", {"spark.network.timeout": "700ms"}, slots=1)
    for pause in run:
        if pause.at("read"):
            run.signal(pause.pid, SIGSTOP)
    assert "spark.network.timeout" in site.check_failure(run)


def test_a_worker_that_is_busy_in_native_code_is_not_taken_for_frozen(site):
    run = site.submit(
        """
        import re, time

        def hold_the_interpreter(_):
            sys.audit("watch.pause", "start", "")
            length, took = 20, 0
            while took < 2:
                start = time.monotonic()
                re.fullmatch("(a+)+b", "a" * length)
                length, took = length + 1, time.monotonic() - start

        sc.parallelize([0], 1).foreach(hold_the_interpreter)
        """,
        settings={"spark.network.timeout": "1800ms"},
    )
    assert run.finish() == 0, run.stderr
    assert run.count("start") == 1


@pytest.mark.skipif(not psutil.LINUX, reason="it takes the processor time of each thread")
def test_a_worker_that_is_deadlocked_in_native_code_is_killed(site):
    program = """
        import ctypes
        sc.parallelize([600], 1).foreach(lambda seconds: ctypes.PyDLL(None).sleep(seconds))
    """
    run = site.submit(program, settings={"spark.network.timeout": "1s"})
    assert run.finish() == 1 and "spark.network.timeout" in run.stderr


@pytest.mark.parametrize("phase", ["store", "write"])
def test_the_process_that_starts_workers_is_killed(site, phase):
    run = site.start("streaming")
    run.signal(psutil.Process(run.until(phase).pid).ppid(), SIGKILL)
    site.check_success(run)


def test_a_killed_command_is_run_again(site):
    mapper = f"sh -c 'mkdir {site.root}/killed 2>/dev/null && head -1 && kill -9 $$; cat'"
    streaming = ["-input", site.input, "-output", site.output, "-mapper", mapper, "-numReduceTasks", 0]
    run = site.watch([*THRESHER, "streaming", *streaming])
    assert run.finish() == 0, run.stderr
    assert (site.root / "killed").exists()
    assert site.saved_lines() == sorted(f"{line}\t" for line in site.lines)


def test_idle_workers_are_killed_between_jobs_and_their_outputs_outlive_them(site):
    run = site.submit(
        """
        counts = sc.textFile("input").map(lambda line: (len(line), 1)).groupByKey(2).mapValues(len)
        print(counts.collect())
        sys.audit("watch.pause", "between", "")
        print(counts.collect())
        """
    )
    for pause in run:
        if pause.phase == "between":
            for worker in {pause.pid for pause in run.pauses if pause.in_worker}:
                run.signal(worker, SIGKILL)
    assert run.finish() == 0, run.stderr
    assert run.stdout == "[(39, 800)]\n" * 2
    assert len(run.stored()) == MAPS
