"""Surviving a write to a closed pipe or socket in a program that has asked to be killed by one."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def sigpipe_blocked() -> Iterator[None]:
    """Such a write raises BrokenPipeError instead, on this thread and on those that it starts meanwhile.

    Scripts often call `signal(SIGPIPE, SIG_DFL)`, to end quietly when they are piped into `head`.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
    try:
        yield
    finally:
        if signal.SIGPIPE in signal.sigpending():
            signal.sigwait([signal.SIGPIPE])
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
