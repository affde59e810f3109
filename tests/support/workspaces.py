"""Running the shuffle's parts in the test's own process."""

import itertools

from thresher._core import Column
from thresher._records.report import Report
from thresher._shuffle.fetch import LocalFetcher, Location
from thresher._shuffle.workspace import Workspace

ROOMY = 1 << 30
_names = itertools.count()


def workspace(folder, memory=ROOMY, fetcher=None):
    output = Location("here", f"output-{next(_names)}")
    return Workspace(memory, str(folder), output, fetcher or LocalFetcher(str(folder)), Report())


def chunked(records, size):
    """Chunks of `size` records, columns and Python iterators by turns."""
    for number, start in enumerate(range(0, len(records), size)):
        piece = records[start : start + size]
        yield iter(piece) if number % 2 else Column(piece)
