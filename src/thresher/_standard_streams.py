"""Keeping descriptors 0, 1 and 2 for standard input, output and error, whatever a program does to them."""

import os
import sys


def reserve_descriptors() -> None:
    """Points the closed ones at the null device. Otherwise our next file would take the number, and be printed into.

    `sys.stdin` and `sys.stdout` stay None, so that a job that needs them fails rather than lose its records.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, descriptor == 2)
    os.close(descriptor)
    if sys.stderr is None:  # `print(file=None)` would put messages among the results
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115


class WorkerStreams:
    """A worker's standard output and error, which both go to one log."""

    def __init__(self) -> None:
        self._log = os.dup(2)
        self._streams = sys.stdout, sys.stderr

    def restore(self) -> None:
        """Flushes what a task has printed, and undoes its closing or replacing of a stream."""
        for stream in (sys.stdout, sys.stderr, *self._streams):
            try:  # noqa: SIM105 - importing contextlib would slow every command's start
                stream.flush()
            except (OSError, ValueError, AttributeError):
                pass
        del stream
        if (sys.stdout, sys.stderr) != self._streams or sys.stdout.closed or sys.stderr.closed:
            # A replacement may own the descriptor and close it when it is freed, so it goes first.
            sys.stdout = sys.stderr = None
            print_to(self._log)
            self._streams = sys.stdout, sys.stderr
        else:
            for descriptor in (1, 2):
                os.dup2(self._log, descriptor)


def print_to(log: int) -> None:
    """Makes a descriptor this process's standard output and error, in UTF-8 and written line by line."""
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
