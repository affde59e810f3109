"""The steps of a commit on a local or mounted disk."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from thresher._ownership import delete_folder
from thresher._storage.commit import PENDING, staging_prefix
from thresher._storage.journal import STAGED
from thresher._storage.rename_commit import RenamingFiles
from thresher._storage.retries import Transient, retrying

P = ParamSpec("P")
T = TypeVar("T")

# What a network disk says while its server is away.
_PASSING = (
    *(errno.EAGAIN, errno.ETIMEDOUT, errno.ESTALE, errno.EIO),
    *(errno.ECONNRESET, errno.ECONNABORTED, errno.ENOTCONN, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN),
)
# Syncing or replacing a file is mostly waiting for the disk, which can serve many such waits at once.
_THREADS = 16
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # macOS's RENAME_SWAP has the same value


@contextmanager
def noting_passing_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in _PASSING:
            raise Transient(error.errno, error.strerror) from None
        raise


def retried(step: Callable[P, T]) -> Callable[P, T]:
    once = noting_passing_errors()(step)
    return wraps(step)(lambda *args, **kwargs: retrying(partial(once, *args, **kwargs)))


class LocalFiles(RenamingFiles):
    """A link counts as a file, wherever it leads."""

    def __init__(self, umask: int | None = None) -> None:
        self._umask = umask  # in the place of the process's own

    @retried
    def names(self, folder: str) -> dict[str, bool]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        return {}

    @retried
    def is_folder(self, path: str) -> bool | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return stat.S_ISDIR(os.lstat(path).st_mode)
        return None

    @retried
    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    @retried
    def put(self, path: str, data: bytes) -> None:
        with open(path, "wb") as file:
            if self._umask is not None:
                os.fchmod(file.fileno(), 0o666 & ~self._umask)
            if file.write(data):
                file.flush()
                os.fsync(file.fileno())

    @retried
    def make_folder(self, path: str) -> None:
        is_new = self._umask is not None and not os.path.isdir(path)
        if is_new:
            self.make_folder(os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        if is_new:
            os.chmod(path, 0o777 & ~(self._umask or 0) | os.stat(path).st_mode & stat.S_ISGID)

    @retried
    def try_rename(self, source: str, target: str) -> bool:
        """A rename never puts a folder in the place of a file, or of a folder with something in it."""
        try:
            os.rename(source, target)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.ENOENT):
                return False
            raise
        return True

    @retried
    def replace(self, source: str, target: str) -> None:
        if os.path.lexists(source) or not os.path.lexists(target):
            self.make_folder(os.path.dirname(target))
            os.replace(source, target)

    @retried
    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)

    @retried
    def remove_folder(self, path: str) -> None:
        with suppress(FileNotFoundError):
            delete_folder(path, staging_prefix("removed"))

    def check_changeable(self, root: str, folders: Iterable[str]) -> None:
        """A journal may have come with someone else's files, so no link may lead it out of its folder."""
        relative = [PENDING, *(f"{top}{folder}" for folder in folders for top in ("", f"{STAGED}/"))]
        for path in (f"{root}/{folder}".rstrip("/") for folder in relative):
            if os.path.islink(path):
                raise OSError(f"{path} is a link")
            if os.path.isdir(path) and not os.access(path, os.W_OK | os.X_OK):
                raise PermissionError(f"there is no permission to change {path}")

    def sync(self, folders: Iterable[str]) -> None:
        self.for_each(_sync, folders)

    def for_each(self, action: Callable[[str], object], names: Iterable[str]) -> None:
        in_turn = partial(super().for_each, action)
        if len(names := list(names)) < 4 * _THREADS:
            in_turn(names)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(in_turn, (names[first::_THREADS] for first in range(_THREADS))))


@retried
def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def exchange(first: str, second: str) -> bool:
    """Swaps two folders in one step. False if the system or the disk cannot, as NFS cannot."""
    import ctypes

    libc, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    with suppress(AttributeError):  # this C library lacks the call
        if sys.platform == "darwin":
            return not libc.renamex_np(*paths, _RENAME_EXCHANGE)
        return not libc.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _RENAME_EXCHANGE)
    return False
