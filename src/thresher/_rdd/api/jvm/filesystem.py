"""Hadoop's `Path` and `FileSystem`, as far as programs use them to test, list, rename and delete."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from thresher._rdd.api.jvm.configuration import Configuration
from thresher._rdd.api.jvm.objects import JavaObject
from thresher._redaction import redact
from thresher._settings import Settings
from thresher._storage import patterns
from thresher._storage.commit import is_internal
from thresher._storage.editing import Editor
from thresher._storage.factory import store_of
from thresher._storage.listing import matches
from thresher._storage.locations import DefaultStore, is_local, locate
from thresher._storage.stores import Entry
from thresher.errors import ThresherError, UsageError

_PARTS = re.compile(r"(?:([A-Za-z][\w+.-]*):(?=/))?(?://([^/]*))?(.*)", re.DOTALL)


def _parts(text: str) -> tuple[str, str, str]:
    """The scheme, the authority and the path."""
    match = _PARTS.fullmatch(text)
    assert match
    return match[1] or "", match[2] or "", match[3]


@dataclass(frozen=True)
class URI(JavaObject):
    _text: str

    @classmethod
    def create(cls, text: str) -> URI:
        return cls(text)

    def getScheme(self) -> str | None:
        return _parts(self._text)[0] or None

    def getAuthority(self) -> str | None:
        return _parts(self._text)[1] or None

    def getPath(self) -> str:
        return _parts(self._text)[2]

    def __str__(self) -> str:
        return self._text


@dataclass(init=False, unsafe_hash=True)
class Path(JavaObject):
    _store: str
    _path: str

    def __init__(self, parent: object, child: object = None) -> None:
        if not str(parent) or child == "":
            raise UsageError("a Path cannot be made from an empty string")
        scheme, authority, path = _parts(str(parent))
        if child is not None:
            inner = _parts(str(child))
            scheme, authority, path = inner if inner[0] else (scheme, authority, posixpath.join(path, inner[2]))
        self._store = f"{scheme}:" * bool(scheme) + f"//{authority}" * bool(authority)
        self._path = posixpath.normpath(re.sub("/+", "/", path)) if path else ""

    def __str__(self) -> str:
        return self._store + self._path

    def getName(self) -> str:
        return posixpath.basename(self._path)

    def getParent(self) -> Path | None:
        return None if self._path in ("", "/") else Path(self._store + (posixpath.dirname(self._path) or "."))

    def suffix(self, text: str) -> Path:
        return Path(f"{self}{text}")

    def toUri(self) -> URI:
        return URI(str(self))

    def getFileSystem(self, configuration: Configuration) -> FileSystem:
        return get(self.toUri(), configuration)


class FileStatus(JavaObject):
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def getPath(self) -> Path:
        return _path_of(self._entry.path)

    def getLen(self) -> int:
        return self._entry.size

    def getBlockSize(self) -> int:
        return self._entry.block_size

    def getModificationTime(self) -> int:
        return int(self._entry.modified * 1000)

    def isDirectory(self) -> bool:
        return self._entry.is_folder

    def isFile(self) -> bool:
        return not self._entry.is_folder

    isDir = isDirectory


class RemoteIterator(JavaObject):
    def __init__(self, items: list[FileStatus]) -> None:
        self._rest = items[::-1]

    def hasNext(self) -> bool:
        return bool(self._rest)

    def next(self) -> FileStatus:
        return self._rest.pop()


class ContentSummary(JavaObject):
    def __init__(self, entries: list[Entry]) -> None:
        self._sizes = [entry.size for entry in entries if not entry.is_folder]
        self._folders = len(entries) - len(self._sizes)

    def getLength(self) -> int:
        return sum(self._sizes)

    def getFileCount(self) -> int:
        return len(self._sizes)

    def getDirectoryCount(self) -> int:
        return self._folders


def _path_of(location: str) -> Path:
    return Path(f"file:{location}" if is_local(location) else location)


class FileSystem(JavaObject):
    """A failure is a ThresherError, which is what `Py4JJavaError` stands for."""

    def __init__(self, configuration: Configuration, root: str) -> None:
        self._configuration, self._settings = configuration, configuration._settings
        own = DefaultStore(Settings({"fs.defaultFS": root})) if root else None
        self._default = own or DefaultStore(self._settings, "HADOOP_CONF_DIR")

    @contextmanager
    def _at(self, path: Path) -> Iterator[tuple[Editor, str]]:
        location = locate(self._default.qualify(str(path)))
        try:
            yield Editor(store_of(location, self._settings), self._settings), location
        except OSError as error:
            kind = "FileNotFoundException" if isinstance(error, FileNotFoundError) else "IOException"
            raise ThresherError(redact(f"java.io.{kind}: {location}: {error.strerror or error}")) from None

    def _entry(self, path: Path) -> Entry | None:
        with self._at(path) as (editor, location):
            return editor.store.entry(location)

    def getConf(self) -> Configuration:
        return self._configuration

    def getUri(self) -> URI:
        root = locate(self._default.qualify("/"))
        return URI("file:///" if is_local(root) else root.rstrip("/"))

    def getWorkingDirectory(self) -> Path:
        return self.makeQualified(Path("."))

    def makeQualified(self, path: Path) -> Path:
        return _path_of(locate(self._default.qualify(str(path))))

    def exists(self, path: Path) -> bool:
        return self._entry(path) is not None

    def isDirectory(self, path: Path) -> bool:
        return (entry := self._entry(path)) is not None and entry.is_folder

    def isFile(self, path: Path) -> bool:
        return (entry := self._entry(path)) is not None and not entry.is_folder

    def getFileStatus(self, path: Path) -> FileStatus:
        with self._at(path) as (editor, location):
            return FileStatus(editor.existing(location))

    def listStatus(self, path: Path) -> list[FileStatus]:
        with self._at(path) as (editor, location):
            entries = sorted(editor.store.children(location)) if (top := editor.existing(location)).is_folder else [top]
        return [FileStatus(entry) for entry in entries if not is_internal(entry.name)]

    def listFiles(self, path: Path, recursive: bool) -> RemoteIterator:
        statuses = map(FileStatus, self._below(path)) if recursive else self.listStatus(path)
        return RemoteIterator([status for status in statuses if status.isFile()])

    def getContentSummary(self, path: Path) -> ContentSummary:
        return ContentSummary(self._below(path))

    def _below(self, path: Path) -> list[Entry]:
        with self._at(path) as (editor, location):
            return list(editor.walk(editor.existing(location)))

    def globStatus(self, path: Path) -> list[FileStatus] | None:
        """None where a path with no wildcard does not exist."""
        with self._at(path) as (editor, location):
            found = matches(location, editor.store, self._settings)
        return list(map(FileStatus, found)) if found or patterns.is_pattern(location) else None

    def delete(self, path: Path, recursive: bool = True) -> bool:
        with self._at(path) as (editor, location):
            return editor.delete(location, recursive)

    def mkdirs(self, path: Path) -> bool:
        with self._at(path) as (editor, location):
            editor.make_folder(location)
        return True

    def rename(self, source: Path, target: Path) -> bool:
        with self._at(source) as (editor, location):
            return editor.rename(location, locate(self._default.qualify(str(target))))

    def close(self) -> None:
        """There is nothing to close."""


def get(first: URI | Configuration, configuration: Configuration | None = None) -> FileSystem:
    if isinstance(first, Configuration):
        return FileSystem(first, "")
    assert configuration
    scheme, authority, _ = _parts(str(first))
    return FileSystem(
        configuration, "file:///" if scheme == "file" else f"{scheme}://{authority}" * bool(scheme and authority)
    )


def get_local(configuration: Configuration) -> FileSystem:
    return FileSystem(configuration, "file:///")
