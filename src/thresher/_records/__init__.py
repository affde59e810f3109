"""Records on the move: as columns where they can be, as Python objects where they must be."""

from thresher import _core
from thresher._records import pickling
from thresher._records.chunks import Chunk, Chunks, columns, count, records
from thresher._records.groups import ResultIterable
from thresher._records.row import Row

__all__ = ["Chunk", "Chunks", "ResultIterable", "columns", "count", "records"]

_core.add_row_shortcuts(Row)
_core.set_hooks(pickling, ResultIterable)
