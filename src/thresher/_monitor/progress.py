"""Live progress: deciding what to show of the running jobs, and when. `terminal` and `notebook` draw it."""

import contextvars
import threading
import time
from collections import deque

from thresher._events import Event
from thresher._monitor import units
from thresher._monitor.display import Bar, Display
from thresher._monitor.model import JobState, RunState, StageState

# Seconds. A job that ends sooner shows nothing, and never pays for importing a display.
_DELAY = 0.25
_INTERVAL = 0.125
_MOST_ROWS = 8
_BYTES_READ = ("input_bytes", "shuffle_read_bytes", "cache_read_bytes")


class Progress:
    """A listener. A thread of its own draws while jobs run, and the display is finished before their caller goes on."""

    def __init__(self, *, notebook: bool) -> None:
        self._notebook = notebook
        self._queue: deque[Event] = deque()
        self._drawing = threading.Lock()  # guards the model and the display
        self._display: Display | None = None
        self._drawn = False
        self._idle = threading.Event()

    def hear(self, event: Event) -> None:
        if event["event"] == "app_started":
            self._app = RunState(event)
        elif event["event"] == "job_started" or event["event"] == "job_ended":
            with self._drawing:
                first = not self._app.jobs
                self._queue.append(event)
                self._catch_up()
                if event["event"] == "job_ended":
                    self._forget(self._app.jobs[event["job"]])
                elif first:
                    self._idle = threading.Event()
                    caller = contextvars.copy_context()  # by which a notebook knows the cell to draw in
                    threading.Thread(target=caller.run, args=(self._keep_drawing, self._idle), daemon=True).start()
        elif event["event"] not in ("stage_described", "stage_sampled", "attempt_printed"):
            self._queue.append(event)

    def _catch_up(self) -> None:
        for _ in range(len(self._queue)):
            self._app.apply(self._queue.popleft())

    def _forget(self, job: JobState) -> None:
        del self._app.jobs[job.id]
        if not self._app.jobs:
            self._idle.set()
            if self._display and self._drawn:
                self._drawn = False
                self._display.finish(rows([job], time.time()))

    def _keep_drawing(self, idle: threading.Event) -> None:
        if idle.wait(_DELAY):
            return
        if self._notebook:
            from thresher._monitor.notebook import NotebookDisplay as Chosen
        else:
            from thresher._monitor.terminal import TerminalDisplay as Chosen  # type: ignore[assignment]
        while True:
            with self._drawing:
                if idle.is_set():
                    return
                self._catch_up()
                self._display, self._drawn = self._display or Chosen(), True
                try:
                    self._display.draw(rows(list(self._app.jobs.values()), time.time()))
                except (OSError, ValueError):  # the terminal has gone
                    self._drawn = False
                    return
            idle.wait(_INTERVAL)


def rows(jobs: list[JobState], now: float) -> list[Bar]:
    """One for each stage that has work to do. Of very many, those around the first that is running."""
    stages = {stage.id: (job, stage) for job in jobs for stage in job.stages.values() if stage.tasks}
    listed = list(stages.values())
    first = next((index for index, (_, stage) in enumerate(listed) if stage.active), len(listed))
    start = max(0, min(first - 2, len(listed) - _MOST_ROWS))
    return [_row(job, stage, now) for job, stage in listed[start : start + _MOST_ROWS]]


def _row(job: JobState, stage: StageState, now: float) -> Bar:
    label = units.at(f"Stage {stage.id} {stage.outline['name']}", stage.outline["site"])
    label = " ".join(units.printable(label).split())
    tasks = f"{stage.done:,}/{stage.tasks:,}" + (f" ({stage.failures:,} failed)" if stage.failures else "")
    if stage.began is None:
        return Bar(label, "waiting", 0.0, tasks, "", "" if job.end else "waiting")
    elapsed = max((stage.ended or now) - stage.began, 1e-3)
    if stage.done == stage.tasks:
        state, when = "done", units.duration(elapsed)
    elif job.end:
        state, when = "stopped", job.end["status"]
    else:
        left = job.seconds_left(stage, now)
        state = "running"
        when = f"{units.duration(elapsed)} so far" if left is None else f"{units.duration(max(left, 1))} left"
    return Bar(label, state, job.fraction(stage), tasks, _rate(stage, elapsed), when)


def _rate(stage: StageState, elapsed: float) -> str:
    counters = stage.counters()
    if (nbytes := sum(counters.get(name, 0) for name in _BYTES_READ)) > 0:
        return f"{units.size(nbytes / elapsed)}/s"
    return f"{units.rounded(stage.done / elapsed)} tasks/s" if stage.done else ""
