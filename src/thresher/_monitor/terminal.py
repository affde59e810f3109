"""Progress bars on standard error, which are erased when the jobs end."""

import os
import sys
from contextlib import suppress
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from thresher._monitor.display import Bar

_MOST_WIDTH, _RATE_WIDTH, _TIME_WIDTH = 120, 12, 14
_COLOURS = {"waiting": "dim", "running": "cyan", "done": "green", "stopped": "red"}


class TerminalDisplay:
    def __init__(self) -> None:
        self._live: Live | None = None
        # Kept past the display's end: `print` on another thread may be using one, and holds no reference of its own.
        self._redirected: tuple[TextIO, ...] = ()

    def draw(self, rows: list[Bar]) -> None:
        if not self._live:
            if not _in_foreground():
                return
            # What tasks and other threads print meanwhile passes through this console, to appear above the bars.
            console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=_shares_terminal())
            self._live.start()
            self._redirected = sys.stdout, sys.stderr
            console.show_cursor()  # a killed program could not bring it back
        self._live.update(_table(rows, self._live.console.width), refresh=True)

    def finish(self, rows: list[Bar]) -> None:
        if live := self._live:
            self._live = None
            live.update(_table(rows, live.console.width))
            for end in *(stream.flush for stream in self._redirected), live.stop:
                with suppress(OSError, ValueError):  # the terminal or the pipe has gone
                    end()


def _table(rows: list[Bar], width: int) -> Table:
    """The figures keep their places as they change. In a narrow terminal the bars shrink, and then the names."""
    tasks = max((len(row.tasks) for row in rows), default=0)
    room = min(width, _MOST_WIDTH) - tasks - _RATE_WIDTH - _TIME_WIDTH - 4
    label = min(max((len(row.label) for row in rows), default=0), max(room - 10, 8))
    table = Table.grid(padding=(0, 1))
    table.add_column(width=label, no_wrap=True, overflow="ellipsis")
    table.add_column(width=max(room - label, 1))
    for least in tasks, _RATE_WIDTH, _TIME_WIDTH:
        table.add_column(justify="right", no_wrap=True, min_width=least)
    for row in rows:
        colour = _COLOURS[row.state]
        bar = ProgressBar(1.0, row.fraction, complete_style=colour, finished_style=colour)
        cells = Text(row.label), bar, Text(row.tasks), Text(row.rate), Text(row.time)
        table.add_row(*cells, style="dim" if row.state == "waiting" else None)
    return table


def _in_foreground() -> bool:
    """A job that the shell has put in the background must not draw over the prompt."""
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # a terminal, but not the one that controls this process
        return True


def _shares_terminal() -> bool:
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):
        return False
