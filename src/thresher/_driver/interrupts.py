"""Ending drivers when their program ends, or is told to."""

import atexit
import os
import signal
import threading
from typing import Protocol

from thresher import _exits


class _Driver(Protocol):
    def cancel_all(self, reason: str) -> None: ...
    def stop(self) -> None: ...


# Seconds that a program has after SIGTERM to tidy up. Whatever it then leaves is swept up by the next run.
_GRACE = 1.5

_running: list[_Driver] = []


def watch(driver: _Driver) -> None:
    """Takes over Ctrl-C and SIGTERM, unless the program has handlers of its own."""
    _running.append(driver)
    _swap_handlers(
        {signal.SIGINT: (signal.default_int_handler, _interrupt), signal.SIGTERM: (signal.SIG_DFL, _terminate)}
    )


def unwatch(driver: _Driver) -> None:
    if driver in _running:
        _running.remove(driver)
    if not _running:
        _restore_handlers()


def _restore_handlers() -> None:
    _swap_handlers(
        {signal.SIGINT: (_interrupt, signal.default_int_handler), signal.SIGTERM: (_terminate, signal.SIG_DFL)}
    )


def _swap_handlers(swaps: "dict[signal.Signals, tuple[signal._HANDLER, signal._HANDLER]]") -> None:
    if threading.current_thread() is threading.main_thread():
        for number, (old, new) in swaps.items():
            if signal.getsignal(number) == old:
                signal.signal(number, new)


def _interrupt(*_: object) -> None:
    """Jobs on other threads are cancelled too, or the program would wait for them before it could exit."""
    for driver in tuple(_running):
        driver.cancel_all("interrupted")
    raise KeyboardInterrupt


def _terminate(*_: object) -> None:
    """Unwinds the main thread, so that unfinished output is removed. The process ends even if it catches that."""
    status = 128 + signal.SIGTERM
    for thread in (threading.Thread(target=_stop_all), threading.Timer(_GRACE, os._exit, [status])):
        thread.daemon = True
        thread.start()
    _exits.ending = SystemExit(status)
    raise _exits.ending


@atexit.register
def _stop_all() -> None:
    for driver in tuple(_running):
        driver.stop()


def _disown() -> None:
    """A forked child has its parent's drivers in memory, but they are not its to stop."""
    _running.clear()
    _restore_handlers()


os.register_at_fork(after_in_child=_disown)
