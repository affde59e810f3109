"""Commit on HDFS: as on a local disk, the output is built in a hidden sibling folder and published by one rename.

.NAME.thresher-TOKEN/     touched while the driver lives, so that a later run can tell a dead run's folder
    attempts/TOKEN/FILE   each file that an attempt wrote
    output/NAME/          the winners' files and `_SUCCESS`, gathered just before the rename
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from thresher._settings import Settings
from thresher._storage.commit import SUCCESS_MARKER, Commit, Upload, is_staging, staging_name
from thresher._storage.remote import base

# A dead run's folder is in nobody's way, so it is given far longer than a lease.
_LEASES_BEFORE_SWEEP = 20


class HdfsStore(base.RemoteStore):
    def make_folder(self, url: str) -> None:
        """With its parents."""
        raise NotImplementedError

    def store_file(self, url: str, content: IO[bytes]) -> None:
        """Writes all of `content`, over whatever an earlier try left. It may raise Transient."""
        raise NotImplementedError

    def move_into(self, url: str, folder: str) -> bool:
        """Keeps the name. False if the folder already has that name, or there is nothing to move."""
        raise NotImplementedError

    def delete(self, url: str, recursive: bool) -> None:
        raise NotImplementedError

    def commit(self, path: str, settings: Settings) -> Commit:
        return HdfsCommit(self, path, settings)


class HdfsCommit(Commit):
    def __init__(self, store: HdfsStore, path: str, settings: Settings, staging: str = "") -> None:
        super().__init__(path)
        self._home, self._settings, self._staging = store, settings, staging
        self._parent, _, self._name = path.rpartition("/")
        self._heartbeat: base.Heartbeat | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return HdfsCommit, (self._home, self.path, self._settings, self._staging)

    @property
    def _store(self) -> HdfsStore:
        return self._home.in_this_process()

    def check(self, accept_empty: bool) -> None:
        entry = self._store.entry(self.path)
        if entry and not (accept_empty and entry.is_folder and not self._store.children(self.path)):
            raise self.taken()

    def begin(self, tell: Callable[[str], object]) -> None:
        self._staging = f"{self._parent}/{staging_name(self._name)}"
        self._store.make_folder(f"{self._staging}/attempts")
        self._heartbeat = base.Heartbeat(self._touch)
        with suppress(OSError):
            stagings = [child for child in self._store.children(self._parent) if is_staging(child.name)]
            now = max((staging.modified for staging in stagings), default=0)  # by the NameNode's clock
            for staging in stagings:
                if now - staging.modified > _LEASES_BEFORE_SWEEP * base.LEASE_SECONDS:
                    self._store.delete(staging.path, True)

    def _touch(self) -> None:
        self._store.make_folder(f"{self._staging}/alive")
        self._store.delete(f"{self._staging}/alive", False)

    def upload(self, name: str) -> Upload:
        folder = f"{self._staging}/attempts/{os.urandom(16).hex()}"
        self._store.make_folder(folder)
        return _SpooledUpload(self._store, f"{folder}/{name.rpartition('/')[2]}", self._settings)

    def publish(self, files: Sequence[tuple[str, Any]], accept_empty: bool, mark_success: bool) -> None:
        store, output = self._store, f"{self._staging}/output/{self._name}"
        folders = [f"{output}/{name}".rpartition("/")[0] for name, _ in files]
        for folder in {output, *folders}:
            store.make_folder(folder)
        if mark_success:
            files, folders = [*files, (SUCCESS_MARKER, self.upload(SUCCESS_MARKER).finish())], [*folders, output]
        for (name, written), folder in zip(files, folders, strict=True):
            # A move that was retried reports failure if its first try got through.
            if not store.move_into(written, folder) and not store.entry(f"{output}/{name}"):
                raise OSError(f"{name} has gone from the folder in which the output was being built")
        self.check(accept_empty)
        if accept_empty:
            with suppress(OSError):
                store.delete(self.path, False)
        if not store.move_into(output, self._parent):
            if store.entry(output):
                raise self.taken()
            if not store.entry(f"{self._staging}/output"):
                raise OSError("the folder in which it was being built has gone")

    def discard(self) -> None:
        if self._heartbeat:
            self._heartbeat.stop()
        if self._staging:
            with suppress(OSError):
                self._store.delete(self._staging, True)


class _SpooledUpload(Upload):
    """Collects the file in scratch space and sends it whole, which can be done again if a DataNode dies."""

    def __init__(self, store: HdfsStore, url: str, settings: Settings) -> None:
        self._store, self._url = store, url
        folder = settings.scratch_folder
        self._spool = tempfile.TemporaryFile(dir=folder if os.path.isdir(folder) else None)  # noqa: SIM115

    def write(self, data: bytes | memoryview) -> None:
        try:
            self._spool.write(data)
        except OSError as error:
            raise OSError(f"{error.strerror} in scratch space, which spark.local.dir moves") from None

    def finish(self) -> str:
        with self._spool:
            base.retrying(lambda: self._store.store_file(self._url, self._spool))
        return self._url

    def close(self) -> None:
        with suppress(OSError):
            self._spool.close()
