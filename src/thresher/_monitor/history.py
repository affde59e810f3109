"""Reading event logs: those of running drivers as they grow, and those that a crash cut short."""

import codecs
import gc
import json
import os
import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from thresher._events import VERSION
from thresher._monitor import views
from thresher._monitor.log import SUFFIX, is_live, list_logs
from thresher._monitor.model import JobState, RunState
from thresher.errors import InputError

_BLOCK_BYTES = 1 << 17  # so that a block's events stay in the processor's cache
# Besides those of running drivers.
_KEPT_RUNS = 4
# Nearly all of a large log, and none of what a list of ended jobs shows.
_DETAIL_LINES = re.compile(rb'^\{"event": ?"(?:attempt_|stage_described).*\n', re.MULTILINE)
_LAST_LINE = re.compile(rb'"event": ?"app_ended"[^\n]*\n\Z')
# What valid JSON raises if it is not the event that it should be.
_DAMAGE = (LookupError, TypeError, AttributeError, ValueError)


class NotFound(InputError):
    """No such run, job or attempt, which the server answers with a 404."""


class Reader:
    """Follows one log. A damaged line is passed over, and an unfinished one is left for later."""

    def __init__(self, path: str) -> None:
        self.app: RunState | None = None
        self._path = path
        self._offset = 0

    def catch_up(self, *, outline: bool = False) -> RunState:
        """With `outline`, a run that has ended is read without its attempts."""
        try:
            with open(self._path, "rb") as file, _collector_paused():
                live = is_live(file.fileno())  # asked first, so that a driver that ends meanwhile is not taken for dead
                file.seek(max(file.seek(0, os.SEEK_END) - 200, 0))
                outline = outline and bool(_LAST_LINE.search(file.read()))
                file.seek(self._offset)
                while block := file.read(_BLOCK_BYTES) + file.readline():
                    lines = block[: block.rfind(b"\n") + 1]
                    self._apply(_DETAIL_LINES.sub(b"", lines) if outline else lines)
                    self._offset += len(lines)
                    if len(lines) < len(block):
                        break
        except FileNotFoundError:
            raise NotFound(f"there is no event log {self._path}") from None
        except OSError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from None
        if not self.app:
            raise NotFound(f"{self._path} holds no events")
        self.app.live = live and not self.app.ended
        return self.app

    def _apply(self, lines: bytes) -> None:
        for event in _parsed(lines):
            if not self.app:
                self.app = self._begin(event)
                continue
            try:
                self.app.apply(event)
            except _DAMAGE:
                self.app.damaged += 1

    def _begin(self, event: Any) -> RunState:
        try:
            if (version := event["version"]) == VERSION:
                event["app"] = os.path.basename(self._path).removesuffix(SUFFIX)  # the file may be a renamed copy
                return RunState(event)
        except _DAMAGE:
            raise InputError(f"{self._path} does not begin as an event log does") from None
        raise InputError(f"{self._path} is an event log of version {version!r}; this Thresher reads version {VERSION}")


def _parsed(block: bytes) -> list[Any]:
    """None stands for a line that is not JSON."""
    lines = list(filter(bytes.strip, block.removeprefix(codecs.BOM_UTF8).split(b"\n")))
    # One call for the block is twice as fast as one for each line.
    if (events := _loads(b"[%b]" % b",".join(lines))) is not None and len(events) == len(lines):
        return list(events)
    return [_loads(line) for line in lines]


def _loads(data: bytes) -> Any:
    try:
        return json.loads(data.decode(), parse_constant=str)
    except (ValueError, RecursionError):
        return None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Events hold no cycles, and looking for some as they pile up doubles the time to read them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class History:
    """The runs logged in one folder. Not for several threads at once."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.problems: list[str] = []  # why `jobs` last left out a log
        self._readers: OrderedDict[str, Reader] = OrderedDict()
        self._listed: dict[str, list[views.Json]] = {}  # the jobs of runs that are over

    def jobs(self, run: str | None = None) -> list[views.Json]:
        """Summaries, newest first."""
        self.problems = []
        runs = self.runs()
        self._listed = {each: self._listed[each] for each in runs if each in self._listed}
        found = [job for each in runs if run in (None, each) for job in self._jobs_of(each)]
        return sorted(found, key=lambda job: (job["started"], job["number"]), reverse=True)

    def job(self, name: str) -> tuple[RunState, JobState]:
        """`name` is a job's id, or enough of its end to tell it from the others."""
        ending, _, number = name.rpartition("-")
        runs = [run for run in self.runs() if ending and (run == ending or run.endswith(f"-{ending}"))]
        if len(runs) > 1:
            raise NotFound(f"{name} could be a job of {' or '.join(runs)}")
        if runs:
            app = self._open(runs[0])
            if number.isdecimal() and len(number) < 20 and (job := app.jobs.get(int(number))):
                return app, job
        raise NotFound(f"there is no job {name} in {self.folder}")

    def runs(self) -> list[str]:
        try:
            return [entry.name.removesuffix(SUFFIX) for entry in list_logs(self.folder)]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(f"cannot read the history in {self.folder}: {error.strerror}") from None

    def _reader(self, run: str) -> Reader:
        return self._readers.get(run) or Reader(os.path.join(self.folder, run + SUFFIX))

    def _open(self, run: str) -> RunState:
        reader = self._reader(run)
        app = reader.catch_up()
        self._readers[run] = reader
        self._readers.move_to_end(run)
        for over in [each for each, kept in self._readers.items() if kept.app and not kept.app.live][:-_KEPT_RUNS]:
            del self._readers[over]
        return app

    def _jobs_of(self, run: str) -> list[views.Json]:
        if run in self._listed:
            return self._listed[run]
        try:
            reader = self._reader(run)
            app = reader.catch_up(outline=run not in self._readers)
            jobs = [views.summary(app, job) for job in app.jobs.values()]
        except NotFound:  # only just begun, or only just pruned
            return []
        except InputError as error:
            self.problems.append(str(error))
            return []
        except _DAMAGE:
            self.problems.append(f"the event log of {run} is damaged")
            return []
        if app.live:
            self._readers[run] = reader
        else:
            self._listed[run] = jobs
        return jobs
