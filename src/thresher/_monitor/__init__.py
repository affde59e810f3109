"""Showing people what a driver is doing, from its events alone."""

import sys
from collections.abc import Callable

from thresher._driver import Driver
from thresher._events import Event
from thresher._settings import Settings


def start_driver(settings: Settings, worker_setup: Callable[[], object] | None = None) -> Driver:
    """The driver that front doors use: one whose warnings reach the user."""
    return Driver(settings, worker_setup, listeners=[_show_warning])


def _show_warning(event: Event) -> None:
    if event["event"] == "warning":
        print(f"thresher: {event['text']}", file=sys.stderr)
