"""What a job needs before it starts on nodes that may not share the driver's disk."""

import os
import threading
import weakref
from collections.abc import Iterator

from thresher._backends.machine import in_scratch
from thresher._backends.protocol import Backend
from thresher._driver.publishing import Publisher
from thresher._driver.user_modules import UserModules
from thresher._plan.dataset import Dataset, Source, parents_first
from thresher._plan.stages import Stage
from thresher._storage.commit import Commit, Upload
from thresher._storage.splits import FileSplit, SplitGroup
from thresher._storage.stores import is_local
from thresher._task import site
from thresher.errors import InputError, UsageError

# Of more files than this, an even sample is looked for. Every node looks, and a shared disk has to answer them all.
_FILES_CHECKED = 1000
_REMEDY = "a disk that every node mounts at the same path, or s3://, hdfs:// or webhdfs://"


class Remote:
    """Any thread may use it."""

    def __init__(self, backend: Backend, publisher: Publisher) -> None:
        self._backend = backend
        self._publisher = publisher
        self._modules = UserModules()
        self._checked: weakref.WeakSet[Stage] = weakref.WeakSet()
        self._sources_seen: weakref.WeakSet[Dataset] = weakref.WeakSet()
        self._shipping = threading.Lock()

    def prepare(self, last: Stage) -> None:
        """Refuses input that a node cannot see, and publishes the modules that the program has taken up."""
        for stage in parents_first([last], lambda stage: [p for p in stage.parents if p not in self._checked]):
            for dataset in stage.datasets:
                if isinstance(dataset, Source) and dataset not in self._sources_seen:
                    self._check_input(dataset)
                    self._sources_seen.add(dataset)
            self._checked.add(stage)
        with self._shipping:
            for path, name in self._modules.new():
                self._publisher.add_module(path, name)

    def reach(self, commit: Commit) -> Commit:
        """What tasks upload through, given a commit that has begun. Refuses a folder that the nodes do not share."""
        if not (folder := commit.shared_folder):
            return commit
        if in_scratch(folder):
            return _Relayed(commit.path, folder)
        if unseen := self._backend.unseen({folder: None}):
            raise UsageError(f"node {unseen[0]} does not share the folder of the output {commit.path}; use {_REMEDY}")
        return commit

    def _check_input(self, source: Source) -> None:
        paths = list(dict.fromkeys(path for path in _paths(source) if is_local(path)))
        try:
            sizes = {path: os.path.getsize(path) for path in paths[:: len(paths) // _FILES_CHECKED + 1]}
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        if sizes and (unseen := self._backend.unseen(sizes)):
            node, path = unseen
            if in_scratch(path):
                raise InputError(f"node {node} cannot see standard input or a temporary file; put it on {_REMEDY}")
            raise InputError(f"node {node} cannot see the input {path}, or has another file there; use {_REMEDY}")


def _paths(source: Source) -> Iterator[str]:
    for split in map(source.split, range(source.num_partitions)):
        if isinstance(split, SplitGroup):
            yield from (each.path for each in split.splits)
        elif isinstance(split, FileSplit):
            yield split.path


class _Relayed(Commit):
    """An output in the driver's scratch space, as one bound for standard output is. Its bytes travel through Ray."""

    def __init__(self, path: str, folder: str) -> None:
        super().__init__(path)
        self._folder = folder

    def upload(self, name: str) -> Upload:
        return _RelayedUpload(os.path.join(self._folder, os.urandom(16).hex()))


class _RelayedUpload(Upload):
    _PIECE_BYTES = 2 << 20

    def __init__(self, path: str) -> None:
        self._path = path
        self._pending = bytearray()

    def write(self, data: bytes | memoryview) -> None:
        self._pending += data
        if len(self._pending) >= self._PIECE_BYTES:
            self._deliver()

    def finish(self) -> str:
        """As for any local file, the receipt is its path."""
        self._deliver()
        return self._path

    def _deliver(self) -> None:
        assert site.current and site.current.deliver
        site.current.deliver(self._path, bytes(self._pending))
        self._pending.clear()
