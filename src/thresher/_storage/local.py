"""Local and mounted disks."""

import io
import os
import stat

from thresher._settings import Settings
from thresher._storage.commit import Commit
from thresher._storage.local_commit import LocalCommit
from thresher._storage.stores import Entry, Store


class LocalStore(Store):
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
        return LocalCommit(path)
