"""Writing a driver's events to a JSON Lines file, and pruning the files of old runs.

A log is locked for as long as its driver lives. So one that is neither locked nor ended was cut short by a crash.
"""

import fcntl
import os
import sys
import threading
from contextlib import suppress
from itertools import repeat

from thresher._core import mrjob
from thresher._core.lines import join
from thresher._events import AttemptProgressed, Event
from thresher._settings import Settings

SUFFIX = ".jsonl"

# Seconds between writes, and so the most that a crash loses.
_INTERVAL = 0.25
# Events cost twice as much if they pile up: they leave the processor's cache, and set off the garbage collector.
_BATCH = 128
# Running attempts' figures are logged less often as a job ages, so that a job of days does not fill the disk.
_PROGRESS_SHARE_OF_AGE, _LONGEST_PROGRESS_GAP = 0.02, 30.0
# Written before the program goes on, so that it can look itself up.
_URGENT = frozenset({"app_started", "job_started", "job_ended", "app_ended"})

_open_files: set[int] = set()


class EventLog:
    """A listener. It writes events in batches, and a thread of its own writes those that have waited too long."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.history_folder
        self._file: int | None = None
        self._queue: list[Event] = []
        self._writing = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="thresher-log", daemon=True)
        self._progress: dict[int, AttemptProgressed] = {}  # by attempt, the latest that is not yet queued
        self._progress_due = self._job_began = 0.0

    def hear(self, event: Event) -> None:
        if event["event"] == "attempt_progressed":
            self._hear_progress(event)
            return
        self._queue.append(event)
        if event["event"] in _URGENT:
            self._hear_urgent(event)
        elif len(self._queue) >= _BATCH:
            self._write()

    def _hear_progress(self, event: AttemptProgressed) -> None:
        self._progress[event["attempt"]] = event
        if (now := event["time"]) >= self._progress_due:
            self._progress_due = now + min((now - self._job_began) * _PROGRESS_SHARE_OF_AGE, _LONGEST_PROGRESS_GAP)
            self._queue.extend(self._progress.values())
            self._progress.clear()

    def _hear_urgent(self, event: Event) -> None:
        if event["event"] == "app_started":
            self._open(event["app"])
            self._thread.start()
        elif event["event"] == "job_started":
            self._progress_due = self._job_began = event["time"]
        self._write()
        if event["event"] == "app_ended":
            self._ended.set()
            self._thread.join()
            self._close()

    def _keep_up(self) -> None:
        if self._file is not None:
            prune(self._folder, self._settings.history_runs, self._settings.history_bytes)
        while not self._ended.wait(_INTERVAL):
            self._write()

    def _open(self, app: str) -> None:
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            self._file = os.open(os.path.join(self._folder, app + SUFFIX), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            _open_files.add(self._file)
            fcntl.flock(self._file, fcntl.LOCK_EX)
        except OSError as error:
            self._give_up(error)

    def _write(self) -> None:
        with self._writing:
            events = self._queue[:]
            del self._queue[: len(events)]  # the driver may have added more
            data = _encoded(events) if events and self._file is not None else b""
            try:
                while data and self._file is not None:
                    data = data[os.write(self._file, data) :]
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._close()
        print(
            f"thresher: cannot write the event log in {self._folder}: {error.strerror}; the job goes on without it. "
            "Set thresher.history.dir to another folder, or spark.eventLog.enabled to false",
            file=sys.stderr,
        )

    def _close(self) -> None:
        if self._file is not None:
            _open_files.discard(self._file)
            with suppress(OSError):
                os.close(self._file)
            self._file = None


def _encoded(events: list[Event]) -> bytes:
    """By the core's JSON writer: importing `json` alone would take most of what a small job can spare for its log."""
    return join(mrjob.write_lines(zip(repeat(None), events), _encoded_slowly, True, False, sys.maxsize, sys.maxsize))


def _encoded_slowly(pair: tuple[None, Event]) -> bytes:
    import json

    return json.dumps(pair[1], default=str, skipkeys=True).encode()


def list_logs(folder: str) -> list[os.DirEntry[str]]:
    """Newest first. Nothing else in the folder is ever read or deleted."""
    with os.scandir(folder) as entries:
        logs = [entry for entry in entries if entry.name.startswith("app-") and entry.name.endswith(SUFFIX)]
    return sorted(logs, key=lambda entry: entry.name, reverse=True)


def is_live(file: int) -> bool:
    """Whether a driver is still writing this log."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(file, fcntl.LOCK_UN)
    return False


def prune(folder: str, max_runs: int, max_bytes: int) -> None:
    """Deletes the logs that were written longest ago, down to both limits, but none whose driver is alive."""
    logs = []
    with suppress(OSError):
        for entry in list_logs(folder):
            with suppress(OSError):  # another run is pruning too
                status = entry.stat()
                logs.append((status.st_mtime_ns, status.st_size, entry.path))
    total = 0
    for count, (_, size, path) in enumerate(sorted(logs, reverse=True), 1):
        # An empty log may be one that its driver is about to lock.
        if count <= max_runs and (total + size <= max_bytes or not size):
            total += size
        else:
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                if not is_live(file.fileno()):
                    os.unlink(path)


def _disown() -> None:
    """A forked child that outlives the driver must not keep its log looking alive."""
    while _open_files:
        os.close(_open_files.pop())


os.register_at_fork(after_in_child=_disown)
