"""The steps of a commit that are the same on every remote store."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from thresher._storage.journal import Files
from thresher._storage.remote.base import RemoteStore

PARALLEL_REQUESTS = 16


class RemoteFiles(Files, RemoteStore):
    def names(self, folder: str) -> dict[str, bool]:
        with suppress(FileNotFoundError):
            return {child.name: child.is_folder for child in self.children(folder)}
        return {}

    def read(self, path: str) -> bytes:
        with self.open(path) as stream:
            return stream.readall()

    def for_each(self, action: Callable[[str], object], names: Iterable[str]) -> None:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            list(pool.map(action, names))
