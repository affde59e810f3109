"""Measuring where tasks' time goes, by looking at their stack from the heartbeat's thread.

It uses no signal, timer or profiling hook, as those belong to the user's code. To look, it needs the interpreter's
lock. Waiting Python's usual 5 ms for that, it would nearly always be given the lock at the task's next read or write,
and blame that. So it shortens the switch interval, unless the task has threads or an interval of its own.
"""

import _thread
import os
import sys
import threading
import time
from collections import deque

from thresher._core.stacks import ThreadStack
from thresher._plan import runtime
from thresher._task.activities import classify
from thresher._task.messages import Sample

# Seconds between samples, on average. They are uneven, so as not to keep step with a loop.
_PERIOD = 0.02
_GOLDEN = 0.618034
_USUAL_SWITCH, _SHORT_SWITCH = 0.005, 0.00025
# While native code holds the lock, this thread wakes once in each switch interval. If that has taken more than this
# share of a core, the interval stays long until the average is back down.
_MOST_COST = 0.01
# A task that used less than this share of a core since the last sample is waiting.
_LEAST_WORK = 0.1
_MOST_FRAMES = 64


class Sampler:
    """Make it on the thread that runs tasks."""

    def __init__(self) -> None:
        self._stack = ThreadStack()
        self._samples: deque[Sample] = deque()
        self._task_began = threading.Event()
        self._threads: int | None = None  # how many the process has of its own
        self._sampled = self._cost = 0.0
        self._jitter = os.getpid() * _GOLDEN % 1

    def begin_task(self) -> None:
        self._task_began.set()

    def take(self) -> list[Sample]:
        """Those since the last call, from any thread."""
        samples = []
        try:
            while True:
                samples.append(self._samples.popleft())
        except IndexError:
            return samples

    def sample_for(self, seconds: float) -> None:
        """Takes that long. Between tasks it does not wake."""
        if self._threads is None:
            self._threads = _thread._count()
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._task_began.clear()
            if (running := runtime.current) and running.settings.profile and running.settings.keeps_log:
                self._sample()
            else:
                self._task_began.wait(left)

    def _sample(self) -> None:
        self._jitter = (self._jitter + _GOLDEN) % 1
        _set_switch(short=_thread._count() == self._threads and self._cost <= _MOST_COST * (self._sampled + 1))
        began, own, used = time.monotonic(), time.thread_time(), time.process_time()
        # A process may run only one brief task. So the first sample comes early, as if from a period already begun.
        early = 0.0 if self._sampled else _PERIOD / 2
        time.sleep(_PERIOD * (0.5 + self._jitter) - early)
        running, stack = runtime.current, self._stack.frames(_MOST_FRAMES)
        seconds = time.monotonic() - began + early
        if running:
            waiting = time.process_time() - used - (time.thread_time() - own) < _LEAST_WORK * (seconds - early)
            self._samples.append(Sample(running.stage, *classify(stack), waiting, seconds))
        self._sampled += seconds
        self._cost += time.thread_time() - own


def _set_switch(*, short: bool) -> None:
    old, new = (_USUAL_SWITCH, _SHORT_SWITCH) if short else (_SHORT_SWITCH, _USUAL_SWITCH)
    if abs(sys.getswitchinterval() - old) < 2e-6:  # it is kept in whole microseconds
        sys.setswitchinterval(new)


os.register_at_fork(after_in_child=lambda: _set_switch(short=False))
