"""Ctrl-C, SIGTERM and kill -9 end every process of a run. The stalled attempts here would never end by themselves."""

import os
import random
import shutil
from contextlib import suppress
from signal import SIGINT, SIGKILL, SIGSTOP, SIGTERM

import psutil
import pytest
from support import cases
from support.doors import DOORS, THRESHER, every_door

# It ignores polite signals, reads nothing, and has a child in the background.
STUBBORN = "sh -c 'trap \"\" HUP INT TERM PIPE; sleep 600 & sleep 600'"
COMMAND_SCRIPTS = {
    "pipe": f"from pyspark import SparkContext\nSparkContext().range(9, numSlices=1).pipe({STUBBORN!r}).count()",
    "subprocess": (
        "import os\nfrom pyspark import SparkContext\n"
        f"SparkContext().range(1, numSlices=1).foreach(lambda _: os.system({STUBBORN!r}))"
    ),
    "mrjob": (
        "from mrjob.job import MRJob\n"
        f"class Sleep(MRJob):\n    def mapper_cmd(self):\n        return {STUBBORN!r}\n"
        "if __name__ == '__main__':\n    Sleep(['-r', 'local', '--no-conf', 'input']).execute()"
    ),
}


def sleepers(run):
    found = []
    for process in run.processes():
        with suppress(psutil.NoSuchProcess):
            if process.name() == "sleep":
                found.append(process)
    return found


def start_command(site, kind):
    if kind == "streaming":
        arguments = ["streaming", "-input", site.input, "-output", site.output, "-mapper", STUBBORN]
    else:
        (site.root / "script.py").write_text(COMMAND_SCRIPTS[kind])
        arguments = ["submit", "script.py"]
    run = site.watch([*THRESHER, arguments[0], "--master", "local[1]", *arguments[1:]])
    assert any(len(sleepers(run)) == 2 for _ in run.watch()), run.stderr
    return run


@pytest.mark.parametrize(("number", "phase"), [(SIGINT, "store"), (SIGTERM, "sync")], ids=["ctrl-c", "sigterm"])
@pytest.mark.parametrize("door", DOORS)
def test_a_signal_stops_everything_and_leaves_nothing(site, door, number, phase):
    run = site.start(door)
    run.signal(run.until(phase).pid, SIGSTOP)
    os.killpg(run.pid, number)  # as a terminal does
    assert "Traceback" not in site.check_failure(run)
    assert run.status in (128 + number, -number)


@pytest.mark.parametrize("number", [SIGINT, SIGTERM], ids=["ctrl-c", "sigterm"])
@every_door(or_only=["rdd"])
def test_a_signal_at_any_step_of_the_commit_leaves_all_or_nothing(site, undisturbed, door, number):
    def commits(pause):
        return not pause.in_worker and "results" in pause.path.parts

    saved, pauses = undisturbed(door)
    steps = sum(map(commits, pauses)) - 2  # the last two tidy up, and what they are kept from is left for a sweep
    for step in random.Random(f"{door} {number}").sample(range(steps), cases(2, steps)):
        run = site.start(door)
        for seen, _ in enumerate(filter(commits, run)):
            if seen == step:
                run.signal(run.pid, number)
        assert run.finish() != 0
        if site.output.exists():
            assert site.saved() == saved
            shutil.rmtree(site.output)
        assert not site.leftovers()
        assert "Traceback" not in run.stderr


@pytest.mark.parametrize("number", [SIGINT, SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_stops_jobs_on_other_threads(site, number):
    run = site.submit(
        """
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            list(pool.map(sc.textFile("input").saveAsTextFile, ["results/a", "results/b"]))
        """
    )
    run.until("sync")
    run.until("sync")
    run.signal(run.pid, number)
    run.finish()
    assert not list(site.scratch.iterdir())
    assert not list(site.results.glob(".*"))


@pytest.mark.parametrize("kind", ["streaming", *COMMAND_SCRIPTS])
@pytest.mark.parametrize("number", [SIGKILL, SIGTERM], ids=["kill-9", "sigterm"])
def test_commands_and_their_children_die_with_the_driver(site, kind, number):
    run = start_command(site, kind)
    run.signal(run.pid, number)
    assert run.finish() != 0


def test_even_frozen_workers_and_commands_die_with_the_driver(site):
    run = start_command(site, "streaming")
    for process in psutil.Process(run.pid).children(recursive=True):
        if process.ppid() != run.pid:
            run.signal(process.pid, SIGSTOP)
    run.signal(run.pid, SIGKILL)
    assert run.finish() == -SIGKILL


def test_commands_die_with_their_worker(site):
    run = start_command(site, "streaming")
    first = sleepers(run)
    run.signal(run.pauses[-1].pid, SIGKILL)
    assert any(not set(first) & set(sleepers(run)) for _ in run.watch())


@pytest.mark.parametrize("command", ["sh -c 'head -1; kill -9 $$'", "sh -c 'head -1; sh -c \"kill -9 \\$$\"; exit $?'"])
def test_a_killed_command_is_never_taken_for_finished_even_if_its_status_is_not_checked(site, command):
    run = site.submit(f"sc.textFile('input').pipe({command!r}).saveAsTextFile(sys.argv[1])", site.output)
    site.check_failure(run)
