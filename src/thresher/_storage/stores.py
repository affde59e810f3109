"""Stores: the one seam between Thresher and wherever files live."""

import io
from typing import NamedTuple

from thresher._settings import Settings
from thresher._storage.commit import Commit

# Hadoop's figure for local disks and S3. It caps the size of a split.
DEFAULT_BLOCK_BYTES = 32 << 20


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int = 0
    block_size: int = DEFAULT_BLOCK_BYTES
    modified: float = 0  # by the store's clock
    # These three are empty where the store has no such thing.
    version: str = ""  # changes whenever the bytes do
    identity: str = ""  # stays the same while the file is appended to
    touched: float = 0  # when anything about it last changed

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Pin(NamedTuple):
    """A file as it was listed. See `pins`."""

    size: int
    version: str
    identity: str
    touched: float
    listed: float
    host: str
    ranges: tuple[tuple[int, int], ...] = ()
    digest: int = 0  # of those ranges


class Block(NamedTuple):
    start: int
    length: int
    hosts: tuple[str, ...]


class Store:
    """Methods raise OSError, or a ThresherError that says more."""

    files_grow = True  # or can only be replaced
    seeks = True  # or must read a file from its start

    def entry(self, path: str) -> Entry | None:
        """None if there is nothing at `path`."""
        raise NotImplementedError

    def children(self, folder: str) -> list[Entry]:
        raise NotImplementedError

    def open(self, path: str, start: int = 0, stop: int | None = None, pin: Pin | None = None) -> io.RawIOBase:
        """The bytes from `start` to the end of the file. Few are likely to be read past `stop`.

        With a pin, it gives the bytes that were listed or raises, and it can seek.
        """
        raise NotImplementedError

    def read_range(self, file: Entry, start: int, stop: int) -> bytes:
        raise NotImplementedError

    def blocks(self, file: Entry) -> list[Block]:
        """Where the file's bytes are kept, if the store can tell."""
        return []

    def commit(self, path: str, settings: Settings) -> Commit:
        """The commit of an output folder at `path`. Nothing is touched yet."""
        raise NotImplementedError
