"""Faults of every kind at random. A seed fixes the choices, though not which process happens to pause first."""

import random
import shutil
import time
from collections import Counter
from contextlib import suppress
from signal import SIGKILL, SIGSEGV, SIGSTOP

import psutil
import pytest
from support import cases
from support.damage import DAMAGES, flip
from support.doors import DOORS, Site, text

# Each fault may cost the same task an attempt, and none of these runs should give up.
SETTINGS = {"spark.task.maxFailures": 30, "spark.network.timeout": "1500ms", "spark.speculation.minTaskRuntime": 200}
PROGRAMS = [*DOORS, "many_partitions"]
# Enough to spill, so that faults also land in the middle of writing and merging.
LINES, VOCABULARY, MEMORY = 3000, 20_000, ["--memory", "512k"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    found = {}

    def run(door):
        if door not in found:
            with Site(tmp_path_factory.mktemp(door)) as site:
                site.write(text(LINES, VOCABULARY))
                site.check_success(watched := site.start(door, options=MEMORY))
                found[door] = site.saved(), len(watched.pauses)
        return found[door]

    return run


class Mischief:
    def __init__(self, site, seed):
        self.site, self.random, self.done = site, random.Random(seed), Counter()

    def disturb(self, run, moments):
        """Strikes a few times, each within milliseconds of some pause, and returns when the driver has exited."""
        strikes = Counter(self.random.randrange(moments) for _ in range(self.random.randint(2, 6)))
        for moment, pause in enumerate(run):
            if strikes[moment] and self.random.random() < 0.7:
                pause.release()
                time.sleep(self.random.random() * 0.005)
            for _ in range(strikes[moment]):
                (strike,) = self.random.choices([self.worker, self.file, self.anything, self.driver], [8, 8, 3, 1])
                with suppress(IndexError, FileNotFoundError, psutil.NoSuchProcess):  # there is no such victim now
                    strike(run)
                    self.done[strike.__name__] += 1

    def worker(self, run):
        workers = [worker for helper in psutil.Process(run.pid).children() for worker in helper.children()]
        run.signal(self.random.choice(workers).pid, self.random.choice([SIGKILL, SIGKILL, SIGSEGV, SIGSTOP]))

    def file(self, run):
        path = self.random.choice(sorted(self.site.scratch.glob("*/*.blocks")))
        damage = self.random.choice([*DAMAGES, lambda path: flip(path, self.random.random())])
        damage(path)

    def anything(self, run):
        run.signal(self.random.choice(psutil.Process(run.pid).children(recursive=True)).pid, SIGKILL)

    def driver(self, run):
        run.signal(run.pid, SIGKILL)


@pytest.mark.parametrize("seed", range(cases(6, 240)))
def test_the_same_bytes_and_no_leftovers(site, reference, record_property, seed):
    door = PROGRAMS[seed % len(PROGRAMS)]
    saved, moments = reference(door)
    site.write(text(LINES, VOCABULARY))
    mischief = Mischief(site, seed)
    settings = {**SETTINGS, "spark.speculation": mischief.random.choice(["true", "false"])}
    run = site.start(door, settings, options=MEMORY)
    mischief.disturb(run, moments)
    record_property("faults", dict(mischief.done))
    if run.finish() == -SIGKILL:
        if site.output.exists():
            assert site.saved() == saved
            shutil.rmtree(site.output)
        run = site.start(door, options=MEMORY)
    site.check_success(run)
    assert site.saved() == saved
