"""Signs of life from a running attempt."""

import time
from collections.abc import Callable
from typing import NoReturn

from thresher._task import runs
from thresher._task.messages import Beat, Figures
from thresher._task.sampling import Sampler

INTERVAL = 0.5
# Processor seconds in one interval. Less than this is the cost of being woken, not work.
_WORK = 0.001


def beat_forever(send: Callable[[Beat], None], on_idle: Callable[[], None], sampler: Sampler) -> NoReturn:
    """Runs on a thread of its own, so it is silent while native code holds the interpreter's lock.

    A backend therefore asks `ProcessWatch` about a silent worker before it lets the silence count.
    """
    commands = ProcessWatch(None)
    used, seen, idle = 0.0, None, 0
    while True:
        sampler.sample_for(INTERVAL)
        if not (running := runs.current):
            idle += 1
            if idle == 4:
                on_idle()
            continue
        running.hand_back_if_slow()
        idle, report = 0, running.report
        used_before, used = used, time.process_time() - time.thread_time()
        figures = Figures(dict(report.counters), dict(report.user_counters), report.status, report.progress.processed())
        # Not the share, which the passing of time alone can change.
        seen_before, seen = seen, (running.attempt, running.kept, figures[:3], figures.processed["records"])
        changed = seen != seen_before
        progressed = changed or used - used_before > _WORK
        worked = progressed or commands.has_worked()
        send(Beat(running.attempt, worked, progressed, figures if changed else None, sampler.take(), running.kept))


class ProcessWatch:
    """Watches the processor time of a process, or with None, of all this one's descendants."""

    def __init__(self, pid: int | None) -> None:
        self._pid = pid
        self._used: dict[int, float] = {}

    def has_worked(self) -> bool:
        """Since the last call."""
        import psutil

        before = self._used
        try:
            process = psutil.Process(self._pid)
            watched = [process] if self._pid else process.children(recursive=True)
            self._used = {each.pid: sum(each.cpu_times()[:2]) for each in watched}
        except psutil.Error:
            return True  # one has just ended
        return self._used != before
