"""Progress bars in a Jupyter cell. They are plain HTML, so they need no widget extension."""

import sys
from html import escape
from typing import Any

from thresher._monitor.display import Bar

_CELL = '<td style="text-align:{};padding:2px 8px;white-space:nowrap">{}</td>'


class NotebookDisplay:
    """All the jobs of one cell take turns in one output, so a loop does not fill the notebook."""

    def __init__(self) -> None:
        self._ipython: Any = sys.modules["IPython"]
        self._handle: Any = None
        self._cell: int | None = None

    def draw(self, rows: list[Bar]) -> None:
        content = {"text/html": _html(rows), "text/plain": _text(rows)}
        if (cell := self._ipython.get_ipython().execution_count) == self._cell:
            self._handle.update(content, raw=True)
        else:
            self._cell, self._handle = cell, self._ipython.display.display(content, raw=True, display_id=True)

    finish = draw


def _html(rows: list[Bar]) -> str:
    def line(row: Bar) -> str:
        bar = f'<progress max="1" value="{row.fraction:.3f}" style="width:14em;vertical-align:middle"></progress>'
        figures = "".join(_CELL.format("right", escape(text)) for text in (row.tasks, row.rate, row.time))
        return f'<tr style="background:none">{_CELL.format("left", escape(row.label))}<td>{bar}</td>{figures}</tr>'

    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(map(line, rows))}</table>'


def _text(rows: list[Bar]) -> str:
    return "\n".join(f"{row.label}  {row.fraction:.0%}  {row.tasks}  {row.rate}  {row.time}" for row in rows)
