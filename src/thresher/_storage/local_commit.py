"""Commit on a local or mounted disk: the output is built in a hidden sibling folder and published by one rename.

.NAME.thresher-TOKEN/
    lock        locked while the driver lives, so that a later run can tell a dead run's folder
    attempts/   one file for each file that an attempt wrote
    output/     the winners' files and `_SUCCESS`, gathered just before the rename
"""

import errno
import fcntl
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from thresher._storage.commit import SUCCESS_MARKER, Commit, Upload, is_staging, staging_name

_WRITE_BACK_BYTES = 4 << 20


class LocalCommit(Commit):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._target = os.path.realpath(path)
        self._staging = ""
        self._lock: int | None = None

    def check(self, accept_empty: bool) -> None:
        if os.path.lexists(self.path) and not (accept_empty and _is_empty_folder(self._target)):
            raise self.taken()

    def begin(self, tell: Callable[[str], object]) -> None:
        parent, name = os.path.split(self._target)
        if os.path.lexists(parent) and not os.path.isdir(parent):
            raise OSError(f"{parent} is not a folder")
        os.makedirs(parent, exist_ok=True)
        _sweep(parent)
        # Another run's sweep can take a folder in the instant before it is locked.
        while self._lock is None:
            self._staging = os.path.join(parent, staging_name(name))
            os.mkdir(self._staging)
            self._lock = _lock(self._staging)
        os.mkdir(os.path.join(self._staging, "attempts"))
        self.shared_folder = self._staging

    def upload(self, name: str) -> Upload:
        return _LocalUpload(os.path.join(self._staging, "attempts", os.urandom(16).hex()))

    def publish(self, files: Sequence[tuple[str, Any]], accept_empty: bool, mark_success: bool) -> None:
        output = os.path.join(self._staging, "output")
        os.mkdir(output)
        for name, written in files:
            if "/" in name:
                os.makedirs(os.path.dirname(os.path.join(output, name)), exist_ok=True)
            os.rename(written, os.path.join(output, name))
        if mark_success:
            open(os.path.join(output, SUCCESS_MARKER), "wb").close()
        for folder, _, _ in os.walk(output):
            _sync(folder)
        # A rename never replaces a file or a folder with something in it, so of two racing jobs only one succeeds.
        self.check(accept_empty)
        try:
            os.rename(output, self._target)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise self.taken() from None
            raise
        _sync(os.path.dirname(self._target))

    def discard(self) -> None:
        if self._staging:
            _remove(self._staging)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


class _LocalUpload(Upload):
    def __init__(self, path: str) -> None:
        self._path = path
        self._file = open(path, "xb", buffering=0)  # noqa: SIM115
        self._size = self._written_back = 0

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:
            view = view[self._file.write(view) :]
        self._size += len(data)
        if self._size - self._written_back >= _WRITE_BACK_BYTES:
            self._write_back()

    def _write_back(self) -> None:
        """On Linux this starts writing to disk without waiting, which leaves little for the sync.

        It also frees the pages already written, so a large output neither takes fresh memory nor evicts the shuffle.
        """
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self._written_back = self._size

    def finish(self) -> str:
        with self._file:
            if self._size:
                os.fsync(self._file.fileno())
            if self._written_back:
                self._write_back()
        return self._path

    def close(self) -> None:
        self._file.close()


def _is_empty_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.listdir(path)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def _lock(staging: str) -> int | None:
    """A descriptor that holds the folder's lock, or None if another process holds it or has removed the folder."""
    path = os.path.join(staging, "lock")
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(path)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError | FileNotFoundError):
            return None
        raise
    return descriptor


def _sweep(parent: str) -> None:
    """Removes the staging folders of dead runs, whichever outputs they were for."""
    with suppress(PermissionError):
        for name in filter(is_staging, os.listdir(parent)):
            staging = os.path.join(parent, name)
            with suppress(OSError):
                if not os.path.islink(staging) and (lock := _lock(staging)) is not None:
                    _remove(staging)
                    os.close(lock)


def _remove(staging: str) -> None:
    """Renames the folder first, so that nobody can add to it or publish from it while it is half removed."""
    import shutil

    doomed = os.path.join(os.path.dirname(staging), staging_name("removed"))
    with suppress(OSError):
        os.rename(staging, doomed)
        shutil.rmtree(doomed, ignore_errors=True)
