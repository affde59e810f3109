"""Stores: the one seam between Thresher and wherever files live.

A location is an absolute local path or a URL. A URL may hold a password or a signed query, so only `redact` of one
may be shown.
"""

from __future__ import annotations

import io
import os
import re
import stat
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from thresher._settings import Settings
from thresher.errors import InputError, UsageError

if TYPE_CHECKING:
    from thresher._storage.commit import Commit

# Hadoop's figure for local disks and S3. It caps the size of a split.
DEFAULT_BLOCK_BYTES = 32 << 20

_SECRET_NAME = (
    r"(?i)secret|passw|token|credential|(access|account|api|encryption|private)[._-]?key|_key$|^spark\.executorEnv\."
)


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


class _LocalStore(Store):
    def entry(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return Entry(path, False, -1) if os.path.islink(path) else None
        is_folder = stat.S_ISDIR(status.st_mode)
        # A pipe or device has no size to split by, and a second attempt could not read it again.
        return Entry(path, is_folder, status.st_size if is_folder or stat.S_ISREG(status.st_mode) else -1)

    def children(self, folder: str) -> list[Entry]:
        paths = [os.path.join(folder, name) for name in os.listdir(folder)]
        return [entry for entry in map(self.entry, paths) if entry]

    def open(self, path: str, start: int = 0, stop: int | None = None) -> io.RawIOBase:
        file = io.FileIO(path)
        if start:
            file.seek(start)
        return file

    def commit(self, path: str, settings: Settings) -> Commit:
        from thresher._storage.local_commit import LocalCommit

        return LocalCommit(path)


_LOCAL = _LocalStore()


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


def redact(text: str) -> str:
    """`text` without the passwords and query strings of any URLs in it."""
    if "://" not in text:
        return text
    text = re.sub(r"(?i)(https?://)[^/\s:@]+@", r"\1***@", text)  # there, a lone user name is usually a token
    text = re.sub(r"(://[^/\s:@]*):(?!\d+(?:[/?\s]|$))[^\s@]*(?:@[^/\s@]*)*@", r"\1:***@", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*", r"\1?***", text)


def store_of(location: str, settings: Settings) -> Store:
    if is_local(location):
        return _LOCAL
    from thresher._storage.remote import connect

    return connect(location, settings)


def unreadable(location: str, error: OSError) -> InputError:
    return InputError(redact(f"cannot read {location}: {error.strerror or error}"))


def redact_settings(values: Mapping[str, str]) -> dict[str, str]:
    """Settings as they may be logged."""
    return {name: "***" if re.search(_SECRET_NAME, name) else redact(str(value)) for name, value in values.items()}


def require(module: str, extra: str, purpose: str) -> None:
    """Names the extra that brings `module`, if that is missing."""
    from importlib.util import find_spec

    if not find_spec(module):
        raise UsageError(f"{purpose} needs the [{extra}] extra: pip install 'thresher[{extra}]'")
