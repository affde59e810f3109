"""What one attempt may use: memory, scratch space and other tasks' outputs."""

from typing import NamedTuple

from thresher._records.report import Report
from thresher._shuffle.fetch import Fetcher, Location

# At most two operators of a task hold records at once, one draining into the other, and each may briefly need a
# second copy to sort or regroup them. Hence a quarter of the budget each.
HOLDERS = 4


class Workspace(NamedTuple):
    memory: int  # the task's budget, in bytes
    folder: str  # the node's scratch folder; spills are unnamed files in it, so they go with the process
    output: Location  # where this attempt stores its map output or cached partition
    fetcher: Fetcher
    report: Report

    @property
    def limit(self) -> int:
        """The bytes of records that one operator may hold before it spills."""
        return max(self.memory // HOLDERS, 1)
