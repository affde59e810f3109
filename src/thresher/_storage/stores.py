"""Stores: the one seam between Thresher and wherever files live.

A location is an absolute local path or a URL. A URL may hold a password or a signed query, so only `redact` of one
may be shown.
"""

import io
import os
import re
from typing import NamedTuple

from thresher._settings import Settings
from thresher._storage.commit import Commit
from thresher.errors import UsageError

# Hadoop's figure for local disks and S3. It caps the size of a split.
DEFAULT_BLOCK_BYTES = 32 << 20


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int = 0
    block_size: int = DEFAULT_BLOCK_BYTES
    modified: float = 0  # by the store's clock, where a commit needs it
    version: str = ""  # changes whenever the file is replaced, where the store has such a thing

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Block(NamedTuple):
    start: int
    length: int
    hosts: tuple[str, ...]


class Store:
    """Methods raise OSError, or a ThresherError that says more."""

    def entry(self, path: str) -> Entry | None:
        """None if there is nothing at `path`."""
        raise NotImplementedError

    def children(self, folder: str) -> list[Entry]:
        raise NotImplementedError

    def open(self, path: str, start: int = 0, stop: int | None = None) -> io.RawIOBase:
        """The bytes from `start` to the end of the file. Few are likely to be read past `stop`."""
        raise NotImplementedError

    def blocks(self, file: Entry) -> list[Block]:
        """Where the file's bytes are kept, if the store can tell."""
        return []

    def commit(self, path: str, settings: Settings) -> Commit:
        """The commit of an output folder at `path`. Nothing is touched yet."""
        raise NotImplementedError


def is_local(location: str) -> bool:
    return location.startswith("/")


def locate(path: str | os.PathLike[str]) -> str:
    """The location that a user's path or URL stands for. A relative path starts from the current folder."""
    text = os.fspath(path)
    if not text:
        raise UsageError("a path cannot be empty")
    if scheme := re.match(r"(?i)file:(//(localhost)?(?=/))?", text):
        text = text[scheme.end() :]
    elif re.match(r"[A-Za-z][\w+.-]*://", text):
        return re.sub(r"(?<=[^:/])/+$", "", text)
    return "/" + os.path.abspath(text).lstrip("/")
