"""Faults at random, for the chaos suite. A seed fixes the choices, though not which process happens to pause first."""

import errno
import os
import random
import shutil
import time
from collections import Counter
from contextlib import suppress
from signal import SIGKILL, SIGSEGV, SIGSTOP
from unittest import mock

import psutil

from support.damage import DAMAGES, flip
from thresher import _ownership
from thresher._backends.machine import Scratch
from thresher._settings import Settings
from thresher._storage.commit import Existing
from thresher._storage.local_commit import LocalCommit

# Each fault may cost the same task an attempt, and none of these runs should give up.
SETTINGS = {"spark.task.maxFailures": 30, "spark.network.timeout": "1200ms", "spark.speculation.minTaskRuntime": 200}


class NoVictimError(Exception):
    pass


class Mischief:
    """Each fault is a method that is given the run. `done` counts those that found a victim."""

    def __init__(self, site, seed):
        self.site, self.random, self.done = site, random.Random(seed), Counter()
        self._errors_due = 0

    def plan(self, weights, moments, least=2, most=6):
        """A few faults, each with the number of the pause at which it is due."""
        faults = self.random.choices(list(weights), list(weights.values()), k=self.random.randint(least, most))
        return [(self.random.randrange(moments), fault) for fault in faults]

    def disturb(self, run, plan, counts=lambda pause: True):
        """Strikes within milliseconds of the planned pauses, of those that count. Returns when the driver exits."""
        moment = -1
        for pause in run:
            moment += (counted := counts(pause))
            due = [fault for at, fault in plan if counted and at == moment]
            if self._errors_due and self._reaches_store(pause):
                self._errors_due -= 1
                self.done["store_error"] += 1
                # Told of a reset while it sends, urllib3 waits for the answer, which here would never come.
                number = self.random.choice([errno.ETIMEDOUT, errno.ECONNRESET])
                pause.fail(errno.ETIMEDOUT if pause.phase == "request" else number)
            elif due and self.random.random() < 0.6:
                pause.release()
                time.sleep(self.random.random() * 0.005)
            for fault in due:
                with suppress(NoVictimError, IndexError, FileNotFoundError, psutil.NoSuchProcess):
                    getattr(self, fault)(run)
                    self.done[fault] += 1

    def _reaches_store(self, pause):
        """Leaving out the steps that only tidy up, whose failure leaves something for the next sweep."""
        if pause.phase == "request":
            return True
        is_step = pause.phase in ("write", "sync", "create", "mkdir", "rename", "remove")
        return is_step and pause.path.is_relative_to(self.site.results) and ".thresher-" not in pause.path.name

    def worker(self, run):
        workers = [worker for helper in psutil.Process(run.pid).children() for worker in helper.children()]
        (number,) = self.random.choices([SIGKILL, SIGSEGV, SIGSTOP], [6, 3, 1])
        run.signal(self.random.choice(workers).pid, number)

    def any_process(self, run):
        run.signal(self.random.choice(psutil.Process(run.pid).children(recursive=True)).pid, SIGKILL)

    def driver(self, run):
        run.signal(run.pid, SIGKILL)

    def block_file(self, run):
        path = self.random.choice(sorted(self.site.scratch.glob("*/*.blocks")))
        self.random.choice([*DAMAGES, lambda path: flip(path, self.random.random())])(path)

    def scratch_deleted(self, run):
        self._once_tasks_run(run)
        shutil.rmtree(self.random.choice(sorted(self.site.scratch.iterdir())), ignore_errors=True)

    def input_grows(self, run):
        self._once_tasks_run(run)
        with open(self.random.choice(sorted(self.site.input.iterdir())), "a") as file:
            file.write("late words\n")

    def input_replaced(self, run):
        """By a file of the same size."""
        self._once_tasks_run(run)
        path = self.random.choice(sorted(self.site.input.iterdir()))
        (other := self.site.root / "replacement").write_text(path.read_text().replace("w", "v"))
        other.replace(path)

    def store_errors(self, run):
        self._errors_due += 1

    def foreign_sweep(self, run):
        """By a job on another host, which sees neither this run's locks nor its processes."""
        with (
            mock.patch.object(_ownership, "_host", lambda: "0a0b0c0d"),
            mock.patch.object(os, "kill", side_effect=ProcessLookupError),
            mock.patch("fcntl.flock"),
        ):
            scratch = Scratch(Settings({"spark.local.dir": str(self.site.scratch)}))
            scratch.sweep()
            scratch.delete()
            commit = LocalCommit(str(self.site.results / "foreign"))
            commit.begin(Existing.REFUSE, print)
            commit.discard()

    def _once_tasks_run(self, run):
        """By then the input has been listed."""
        if not run.count("read"):
            raise NoVictimError
