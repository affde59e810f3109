"""Commit on a store that cannot rename a folder. Files appear one by one, so `_SUCCESS` is the commit.

A job first claims the prefix with a marker, and renews it for as long as it runs. It writes its marker and then lists
the others, so of two racing jobs at least one sees the other; that needs no conditional write, which not every store
honours. Before it publishes, it lists the files in a second marker, and whoever finds that lapsed removes just those.
The list is never rewritten, because on some stores a writer that dies leaves a file empty.
"""

import itertools
import json
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from thresher._redaction import redact
from thresher._settings import Settings
from thresher._storage.commit import OWNER_MARKER, SUCCESS_MARKER, Commit, Upload, is_staging
from thresher._storage.remote import base
from thresher._storage.stores import Entry
from thresher.errors import OutputExistsError

PARALLEL_REQUESTS = 16
_LIST = ".files"


class ObjectStore(base.RemoteStore):
    def put(self, url: str, data: bytes) -> None:
        raise NotImplementedError

    def remove(self, url: str) -> None:
        """Does nothing if there is no such file."""
        raise NotImplementedError

    def start_upload(self, folder: str, name: str) -> Upload:
        raise NotImplementedError

    def complete_upload(self, url: str, receipt: Any) -> None:
        raise NotImplementedError

    def abort_uploads(self, folder: str) -> None:
        raise NotImplementedError

    def commit(self, path: str, settings: Settings) -> Commit:
        return ObjectCommit(self, path)


def _in_parallel(action: Callable[[Any], object], items: Iterable[Any]) -> None:
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        list(pool.map(action, items))


class ObjectCommit(Commit):
    def __init__(self, store: ObjectStore, path: str) -> None:
        super().__init__(path)
        self._home = store
        self._marker = ""
        self._names: list[str] = []  # of the files that may have been published, until the commit
        self._renewing = threading.Lock()
        self._heartbeat: base.Heartbeat | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectCommit, (self._home, self.path)

    @property
    def _store(self) -> ObjectStore:
        return self._home.in_this_process()

    def _survey(self) -> tuple[dict[str, Entry], set[str]]:
        """The markers under the prefix by URL, and the other names there."""
        children = [child for child in self._store.children(self.path) if not is_staging(child.name)]
        markers = {child.path: child for child in children if child.name.startswith(OWNER_MARKER)}
        return markers, {child.name for child in children if child.path not in markers}

    def check(self, accept_empty: bool) -> None:
        """An empty folder is accepted either way, as most of these stores cannot tell one from none."""
        if entry := self._store.entry(self.path):
            markers, names = self._survey() if entry.is_folder else ({}, {entry.name})
            if SUCCESS_MARKER in names or (names and not markers):
                raise self.taken()

    def begin(self, tell: Callable[[str], object]) -> None:
        lapsed = self._claim(tell)
        self._heartbeat = base.Heartbeat(self._renew)
        if SUCCESS_MARKER in self._survey()[1]:
            raise self.taken()
        for marker in lapsed:
            with suppress(FileNotFoundError):
                self._remove(self._read(marker).get("files", []))
                self._store.remove(marker)
        if self._survey()[1]:
            raise self.taken()
        self._store.abort_uploads(self.path)

    def _claim(self, tell: Callable[[str], object]) -> list[str]:
        """Waits until every other marker has lapsed, and returns those. A marker that is renewed has an owner."""
        seen: dict[str, float] = {}
        for tries in itertools.count(1):
            self._marker = f"{self.path}/{OWNER_MARKER}.{os.urandom(8).hex()}"
            self._write(self._marker)
            markers = self._survey()[0]
            if not (own := markers.pop(self._marker, None)) or not (now := self._time_of(own)):
                raise OSError("the store does not list a file that was just written")
            # A marker with no time is being written, or its writer died halfway. Its lease runs from when it was seen.
            times = {url: self._time_of(marker) or seen.get(url, now) for url, marker in markers.items()}
            if all(now - written > base.LEASE_SECONDS for written in times.values()):
                break
            self._store.remove(self._marker)
            self._marker = ""
            if any(seen.setdefault(url, written) != written for url, written in times.items()):
                raise OutputExistsError(f"the output {redact(self.path)} is being written by another job")
            if tries == 2:
                tell(
                    f"another job has claimed {redact(self.path)}; "
                    f"waiting up to {base.LEASE_SECONDS:.0f} s to see whether it is still running"
                )
            time.sleep(random.SystemRandom().uniform(0.1, 1))
            self.check(False)
        return list(times)

    def _time_of(self, marker: Entry) -> float | None:
        """By the store's clock if it tells, and otherwise by the writer's."""
        with suppress(FileNotFoundError):
            return marker.modified or self._read(marker.path).get("time")
        return None

    def _read(self, marker: str) -> dict[str, Any]:
        with self._store.open(marker) as stream, suppress(ValueError):
            return dict(json.loads(stream.readall()))
        return {}

    def _write(self, marker: str, files: Sequence[str] = ()) -> None:
        self._store.put(marker, json.dumps({"version": 1, "time": time.time(), "files": files}).encode())

    def _renew(self) -> None:
        with self._renewing:
            if not self._store.entry(self._marker):
                raise OSError("another job has taken it over, as this one was silent for too long")
            self._write(self._marker)

    def upload(self, name: str) -> Upload:
        return self._store.start_upload(self.path, name)

    def publish(self, files: Sequence[tuple[str, Any]], accept_empty: bool, mark_success: bool) -> None:
        store = self._store
        self._renew()
        self._names = [name for name, _ in files]
        self._write(self._marker + _LIST, self._names)
        _in_parallel(lambda file: store.complete_upload(f"{self.path}/{file[0]}", file[1]), files)
        store.abort_uploads(self.path)
        self._renew()
        self._stop_renewing()
        # From here on the files stay: a request that seems to have failed may have made them an output.
        marker, self._marker = self._marker, ""
        if mark_success:
            store.put(f"{self.path}/{SUCCESS_MARKER}", b"")
        store.remove(marker)
        store.remove(marker + _LIST)

    def discard(self) -> None:
        """If this fails the marker stays, and the next run does the rest."""
        self._stop_renewing()
        with suppress(OSError):
            if self._marker and self._store.entry(self._marker):
                self._remove(self._names)
                self._store.abort_uploads(self.path)
                self._store.remove(self._marker)
                self._store.remove(self._marker + _LIST)

    def _stop_renewing(self) -> None:
        if self._heartbeat:
            self._heartbeat.stop()

    def _remove(self, names: Iterable[str]) -> None:
        _in_parallel(self._store.remove, (f"{self.path}/{name}" for name in names if ".." not in name.split("/")))
