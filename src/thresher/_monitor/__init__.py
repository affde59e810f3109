"""Showing people what a driver is doing, from its events alone.

`log` writes the events down and `history` reads them back. `model` folds them into jobs, stages and attempts, which
`progress` draws as they run, `findings` diagnoses, and `runs` and `views` turn into the JSON behind the web pages and
`thresher history`. Only this module, `log` and `outcome` are imported by a run that nobody watches.
"""

import sys
import threading
from collections.abc import Callable

from thresher._driver import Driver
from thresher._events import Event, Listener
from thresher._monitor.log import EventLog
from thresher._monitor.outcome import program
from thresher._settings import Settings

_starting_server = threading.Lock()


def start_driver(settings: Settings, worker_setup: Callable[[], object] | None = None) -> Driver:
    """The driver that front doors use: it keeps an event log, shows progress and prints warnings."""
    listeners: list[Listener] = [_show_warning]
    program.watch(settings)
    if log := EventLog(settings) if settings.keeps_log else None:
        listeners.append(log.hear)
    if settings.show_progress and (_in_notebook() or _on_terminal()):
        from thresher._monitor.progress import Progress

        listeners.append(Progress(notebook=_in_notebook()).hear)
    driver = Driver(settings, worker_setup, listeners)
    program.started(log)
    if settings.ui:
        try:
            print(f"thresher: the monitor is at {ui_url(driver)}", file=sys.stderr)
        except BaseException:
            driver.stop()
            raise
    return driver


def ui_url(driver: Driver) -> str | None:
    """A link to the driver's current job. The first call starts a server, which lasts as long as the driver.

    None if the settings rule out the monitor, or the log that it reads.
    """
    settings = driver.settings
    with _starting_server:
        if not driver.ui_url and (settings.ui or (settings.ui_allowed and settings.event_log)):
            from thresher._monitor.listening import Companion

            companion = Companion(settings.history_folder, settings.ui_port, driver.app_id)
            driver.listeners.append(companion.hear)
            driver.ui_url = companion.url
    return driver.ui_url


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


def _show_warning(event: Event) -> None:
    if event["event"] == "warning":
        print(f"thresher: {event['text']}", file=sys.stderr)
