"""Setting aside the records on which a user's function raises, or kills the process.

Before each call the worker writes which one it is to a small mapped file. That costs two stores and outlives any
crash, so the driver learns the exact record from a single death.
"""

import itertools
import mmap
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from thresher._events import SkippedRecord
from thresher._plan.runtime import Runtime
from thresher._task import failures
from thresher.errors import JobFailed, ThresherError

# The guarded loop, counted from 1 within the attempt or 0 outside any call, and the record's place in that loop.
_MARK = struct.Struct("qq")
_RECORD_LENGTH = 1 << 20


def _mark_path(folder: str, slot: int) -> str:
    return os.path.join(folder, f"slot-{slot}.mark")


def open_mark(folder: str, slot: int) -> "memoryview[int]":
    with open(_mark_path(folder, slot), "w+b", buffering=0) as file:
        file.write(bytes(_MARK.size))
        return memoryview(mmap.mmap(file.fileno(), _MARK.size)).cast("q")


def take_mark(folder: str, slot: int) -> tuple[int, int] | None:
    """The guarded call that a dead worker was in, if any. Run it on the worker's node."""
    try:
        with open(_mark_path(folder, slot), "rb") as file:
            loop, ordinal = _MARK.unpack(file.read())
        os.unlink(file.name)
    except (FileNotFoundError, struct.error):
        return None
    return (loop, ordinal) if loop else None


def too_many(limit: int, last: SkippedRecord) -> JobFailed:
    where = f" in {last['file']}" if last["file"] else ""
    record, error = last["record"][:500], last["error"]
    return JobFailed(f"more than {limit} bad records (--skip-bad-records); the last was {record}{where}:\n{error}")


class Skipper:
    """The `Guard` of one attempt."""

    def __init__(self, runtime: Runtime, mark: "memoryview[int]", poison: Mapping[tuple[int, int], str]) -> None:
        self.skipped: list[SkippedRecord] = []
        self._runtime = runtime
        self._mark = mark
        self._poison = poison
        self._loops = itertools.count(1)

    def apply(self, func: Callable[[Any], Iterable[Any]], records: Iterable[Any]) -> Iterator[Any]:
        """What a record gives is held until its call has ended, so a bad one leaves nothing behind."""
        mark, loop = self._mark, next(self._loops)
        poison = {ordinal: how for (where, ordinal), how in self._poison.items() if where == loop}
        for ordinal, record in enumerate(records):
            if ordinal in poison:
                self.set_aside(record, poison[ordinal])
                continue
            # A reducer's values may be computed by another guarded loop while this call is under way.
            outer = mark[0], mark[1]
            mark[1], mark[0] = ordinal, loop
            try:
                results = list(func(record))
            except (Exception, SystemExit) as error:
                if isinstance(error, ThresherError) or failures.is_disk_full(error):
                    raise
                results = []
                self.set_aside(record, failures.user_traceback(error))
            finally:
                mark[0], mark[1] = outer
            yield from results

    def set_aside(self, record: object, error: str) -> None:
        runtime = self._runtime
        file = None if runtime.split is None else str(runtime.split)
        shown = failures.show(record, _RECORD_LENGTH)
        self.skipped.append({"record": shown, "file": file, "position": runtime.position, "error": error})
        runtime.report.counters["skipped_records"] += 1
        if len(self.skipped) > runtime.settings.skip_bad_records:
            raise too_many(runtime.settings.skip_bad_records, self.skipped[-1])
