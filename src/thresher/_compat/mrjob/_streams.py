"""A task's standard output and error. In mrjob the first holds its records, whoever wrote them, and the second its
counters."""

import faulthandler
import fcntl
import io
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import IO, Any

from thresher import _forks
from thresher._plan.pipes import obey_reporter
from thresher._plan.runtime import Runtime
from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._task import isolation

REPORTER = b"reporter:"

# Where the running phase counts. A process that it forks cannot reach that, and writes reporter lines instead.
report: Report | None = None
os.register_at_fork(after_in_child=lambda: globals().update(report=None))


class Output(io.BufferedIOBase):
    """The buffer of `sys.stdout`. Yielded pairs are encoded into `pending` too, so all keep the order they came in.

    Flushing moves that to a file, which is descriptor 1 and so has whatever child processes write. A forked child
    writes straight to the file, as what is pending is its parent's.
    """

    name, mode = "<stdout>", "wb"

    def __init__(self, file: IO[bytes]) -> None:
        self.pending = bytearray()
        self._file = file
        self._taken = 0
        self._lock = threading.RLock()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        if _forks.is_stray():
            with open(self._file.fileno(), "wb", closefd=False) as file:
                return file.write(data)
        self.pending += data
        if len(self.pending) > BATCH_BYTES:
            self.flush()
        return len(data)

    def flush(self) -> None:
        if _forks.is_stray():
            return
        with self._lock:
            if not self._file.closed:
                self._file.write(self._take_pending())
                self._file.flush()

    def close(self) -> None:
        """It stays open for the pairs still to come."""

    def take(self) -> bytes:
        """The next of what has been written, or nothing."""
        _forks.end_if_stray()
        with self._lock:
            if os.fstat(self._file.fileno()).st_size < self._taken:
                raise RuntimeError("the task's output was truncated; append to /dev/stdout with >>, not >")
            block = os.pread(self._file.fileno(), BATCH_BYTES, self._taken)
            self._taken += len(block)
            return block or self._take_pending()

    def discard(self) -> None:
        flush_files()
        while self.take():
            pass

    def _take_pending(self) -> bytes:
        block = bytes(self.pending)
        del self.pending[: len(block)]
        return block


class _Errors(io.BufferedIOBase):
    """The buffer of `sys.stderr`. It obeys reporter lines, and passes the others on to the worker's log."""

    name, mode = "<stderr>", "wb"
    log = 2  # its descriptor, while a phase runs

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        with open(_Errors.log if report else 2, "wb", closefd=False) as log:
            for line in bytes(data).splitlines(keepends=True):
                if not (report and line.startswith(REPORTER) and obey_reporter(line.removeprefix(REPORTER), report)):
                    log.write(line)
        return len(data)

    def close(self) -> None:
        """It stays open for what other processes have written."""


def flush_files() -> None:
    """The task may have wrapped its standard output, or opened it again."""
    for file in (sys.stdout, sys.__stdout__, *isolation.open_files()):
        _flush(file)


def _flush(file: Any) -> None:
    with suppress(ValueError, AttributeError):  # closed, or there is none
        file.flush()


@contextmanager
def redirected(runtime: Runtime) -> Iterator[Output]:
    """What other processes write to standard error is read at the end. A pipe would block while nobody read it."""
    global report
    with ExitStack() as stack:
        errors, log = _Errors(), os.dup(2)
        stack.callback(os.close, log)
        if isolation.is_child:
            faulthandler.enable(log, all_threads=False)
            stack.callback(faulthandler.enable, 2, all_threads=False)
        else:
            stack.enter_context(_debugging_elsewhere())
        report, _Errors.log = runtime.report, log
        stack.callback(globals().update, report=None)
        printed, logged = (stack.enter_context(_to_file(descriptor, runtime)) for descriptor in (1, 2))
        stack.callback(_pass_on, logged, errors)
        output = Output(printed)
        stack.enter_context(redirect_stdout(io.TextIOWrapper(output, "utf-8", write_through=True)))
        stderr = io.TextIOWrapper(errors, "utf-8", "backslashreplace", line_buffering=True)
        stack.callback(_flush, stderr)
        stack.enter_context(redirect_stderr(stderr))
        yield output


def _pass_on(logged: IO[bytes], errors: _Errors) -> None:
    if not _forks.is_stray():
        logged.seek(0)
        errors.writelines(logged)


@contextmanager
def _debugging_elsewhere() -> Iterator[None]:
    """Under the master `inline`, keeps what pdb says at a `breakpoint()` out of the task's records."""
    if sys.breakpointhook is not sys.__breakpointhook__ or "PYTHONBREAKPOINT" in os.environ:
        yield
        return
    with open(os.dup(1), "w", buffering=1) as terminal:
        shown = terminal if sys.stdout is sys.__stdout__ else sys.stdout

        def stop() -> None:
            import pdb

            pdb.Pdb(stdout=shown).set_trace(sys._getframe(1))

        sys.breakpointhook = stop
        try:
            yield
        finally:
            sys.breakpointhook = sys.__breakpointhook__


@contextmanager
def _to_file(descriptor: int, runtime: Runtime) -> Iterator[IO[bytes]]:
    _flush(sys.__stdout__ if descriptor == 1 else sys.__stderr__)
    before = os.dup(descriptor)
    try:
        with tempfile.TemporaryFile(dir=runtime.workspace.folder) as file:
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            os.dup2(file.fileno(), descriptor)
            yield file
    finally:
        os.dup2(before, descriptor)
        os.close(before)
