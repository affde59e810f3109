"""What remote stores share: connections, and reads that resume."""

import io
import os
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any, Self, TypeVar, cast

from thresher._storage import pins
from thresher._storage.retries import Backoff, Transient, retrying
from thresher._storage.stores import Entry, Pin, Store

T = TypeVar("T")

CONNECT_SECONDS = 10
READ_SECONDS = 60
CHUNK_BYTES = 256 << 10
# Until a store has answered, its address may be mistyped, and nobody wants to wait a minute to hear so.
_FIRST_CONTACT = Backoff(retries=3)


class RemoteStore(Store):
    """Clients do not survive a fork, so each process connects anew: see `connected`. A pickle connects when loaded."""

    backoff = Backoff()
    has_answered = False
    checks_versions = False  # whether `fetch` itself fails unless the file has the version that it is given

    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        self.root = root  # the scheme and authority that all its URLs start with
        self.options = options  # Hadoop's settings for file systems

    def __reduce__(self) -> tuple[Any, ...]:
        return connected, (type(self), self.root, self.options), {"has_answered": True} if self.has_answered else None

    def in_this_process(self) -> Self:
        return connected(type(self), self.root, self.options)

    def retrying(self, action: Callable[[], T]) -> T:
        result = retrying(
            action, lambda: self.backoff if self.has_answered else min(self.backoff, _FIRST_CONTACT, key=itemgetter(0))
        )
        self.has_answered = True
        return result

    def inner(self, url: str) -> str:
        """The path within the store, from its first slash."""
        return url[len(self.root) :] or "/"

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        """One request for a range that lies within the file. It may end early, or raise Transient."""
        raise NotImplementedError

    def open(self, path: str, start: int = 0, stop: int | None = None, pin: Pin | None = None) -> io.RawIOBase:
        self.has_answered |= pin is not None
        if not (file := Entry(path, False, pin.size, version=pin.version) if pin else self.entry(path)):
            raise FileNotFoundError("it does not exist")
        unchecked = None if self.checks_versions and file.version else pin
        return _ResumingReader(self, file, start, file.size if stop is None else stop, unchecked)

    def read_range(self, file: Entry, start: int, stop: int) -> bytes:
        with _ResumingReader(self, file._replace(size=min(file.size, stop)), start, stop, None) as stream:
            return stream.readall()


_Store = TypeVar("_Store", bound=RemoteStore)


def connected(kind: type[_Store], root: str, options: Mapping[str, str]) -> _Store:
    """This process's store for `root`."""
    store: _Store = _connect(os.getpid(), cast(Any, kind), root, tuple(options.items()))
    return store


@lru_cache(maxsize=32)
def _connect(process: int, kind: Any, root: str, options: tuple[tuple[str, str], ...]) -> Any:
    return kind(root, dict(options))


class _ResumingReader(pins.PositionedReader):
    """Asks for everything up to `stop` at once and for growing ranges after it, and carries on where one breaks off.

    A pin is checked when a request has begun, ended or failed.
    """

    def __init__(self, store: RemoteStore, file: Entry, start: int, stop: int, pin: Pin | None) -> None:
        super().__init__(file.size, start)
        self._store, self._file, self._stop, self._pin = store, file, min(stop, file.size), pin
        self._extension = CHUNK_BYTES
        self._request: Generator[bytes, None, None] | None = None
        self._chunk = memoryview(b"")
        self._process = os.getpid()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        before = self.position
        if super().seek(offset, whence) != before:
            self._end_request(before)
            self._chunk, self._stop, self._extension = memoryview(b""), self.position, CHUNK_BYTES
        return self.position

    def readinto(self, buffer: Any) -> int:
        if not self._chunk and self.position < self.size:
            if self.position >= self._stop:
                self._end_request(self.position)
                self._stop = min(self.size, self.position + max(self._extension, len(buffer)))
                self._extension *= 2
            self._leave_parent()
            self._chunk = memoryview(self._store.retrying(self._next_chunk))
        count = min(len(buffer), len(self._chunk))
        buffer[:count], self._chunk = self._chunk[:count], self._chunk[count:]
        self.position += count
        return count

    def _next_chunk(self) -> bytes:
        running, self._request = self._request, None  # until it has proved itself again
        request = running or self._store.fetch(self._file, self.position, self._stop)
        try:
            if not (chunk := next(filter(None, request), b"")):
                raise Transient(f"the answer ended at byte {self.position:,} of {self.size:,}")
        except FileNotFoundError:
            raise FileNotFoundError("it does not exist") from None
        except OSError:
            self._check()
            raise
        if not running or self.position + len(chunk) >= self._stop:
            self._check()
        self._request = request
        return chunk

    def _check(self) -> None:
        if self._pin:
            pins.check(self._pin, lambda: self._store.entry(self._file.path), self._store.read_range)

    def _leave_parent(self) -> None:
        """A child that a task has forked must neither read nor close its parent's connection."""
        if self._process != os.getpid():
            self._parents, self._request = (self._store, self._request), None
            self._store, self._process = self._store.in_this_process(), os.getpid()

    def _end_request(self, reached: int) -> None:
        if self._request and self._process == os.getpid():
            # Reading a finished request to its end lets its connection be used again.
            if reached >= self._stop:
                with suppress(OSError):
                    next(self._request, None)
            self._request.close()
            self._request = None

    def close(self) -> None:
        self._end_request(self.position)
        super().close()
