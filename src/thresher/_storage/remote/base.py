"""What remote stores share: retries, and reads that resume."""

import io
import os
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self, TypeVar, cast

from thresher._storage.stores import Entry, Store

T = TypeVar("T")

CONNECT_SECONDS = 10
READ_SECONDS = 60
ATTEMPTS = 6
FIRST_PAUSE_SECONDS = 0.2
CHUNK_BYTES = 256 << 10


class Transient(OSError):
    """A failure that may not happen again, such as a broken connection."""


def retrying(action: Callable[[], T]) -> T:
    for attempt in range(ATTEMPTS - 1):
        with suppress(Transient):
            return action()
        time.sleep(FIRST_PAUSE_SECONDS * 2**attempt)
    return action()


class RemoteStore(Store):
    """Clients do not survive a fork, so each process connects anew: see `connected`. A pickle connects when loaded."""

    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        self.root = root  # the scheme and authority that all its URLs start with
        self.options = options  # Hadoop's settings for file systems

    def __reduce__(self) -> tuple[Any, ...]:
        return connected, (type(self), self.root, self.options)

    def in_this_process(self) -> Self:
        return connected(type(self), self.root, self.options)

    def inner(self, url: str) -> str:
        """The path within the store, from its first slash."""
        return url[len(self.root) :] or "/"

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        """One request for a range that lies within the file. It may end early, or raise Transient."""
        raise NotImplementedError

    def open(self, path: str, start: int = 0, stop: int | None = None) -> io.RawIOBase:
        if not (file := self.entry(path)):
            raise FileNotFoundError("it does not exist")
        return _ResumingReader(self, file, start, file.size if stop is None else stop)


_Store = TypeVar("_Store", bound=RemoteStore)


def connected(kind: type[_Store], root: str, options: Mapping[str, str]) -> _Store:
    """This process's store for `root`."""
    store: _Store = _connect(os.getpid(), cast(Any, kind), root, tuple(options.items()))
    return store


@lru_cache(maxsize=32)
def _connect(process: int, kind: Any, root: str, options: tuple[tuple[str, str], ...]) -> Any:
    return kind(root, dict(options))


class _ResumingReader(io.RawIOBase):
    """Asks for everything up to `stop` at once and for growing ranges after it, and carries on where one breaks off."""

    def __init__(self, store: RemoteStore, file: Entry, start: int, stop: int) -> None:
        self._store, self._file, self._position, self._stop = store, file, start, stop
        self._extension = CHUNK_BYTES
        self._request: Generator[bytes, None, None] | None = None
        self._chunk = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._chunk and self._position < self._file.size:
            self._chunk = memoryview(retrying(self._next_chunk))
        count = min(len(buffer), len(self._chunk))
        buffer[:count], self._chunk = self._chunk[:count], self._chunk[count:]
        self._position += count
        return count

    def _next_chunk(self) -> bytes:
        if self._position >= self._stop:
            self._end_request()
            self._stop, self._extension = self._position + self._extension, 2 * self._extension
        request = self._request or self._store.fetch(self._file, self._position, min(self._stop, self._file.size))
        self._request = None  # until it has proved itself again
        if not (chunk := next(filter(None, request), b"")):
            raise Transient(f"the answer ended at byte {self._position:,} of {self._file.size:,}")
        self._request = request
        return chunk

    def _end_request(self) -> None:
        if self._request:
            # Reading a finished request to its end lets its connection be used again.
            if self._position >= min(self._stop, self._file.size):
                with suppress(OSError):
                    next(self._request, None)
            self._request.close()
            self._request = None

    def close(self) -> None:
        self._end_request()
        super().close()
