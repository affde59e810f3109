"""Any other URL that fsspec knows. Credentials and timeouts come from fsspec's own configuration."""

import io
import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import fsspec

from thresher._redaction import redact
from thresher._storage.commit import Upload
from thresher._storage.remote.object_commit import ATTEMPTS, ObjectStore
from thresher._storage.retries import Transient
from thresher._storage.stores import Entry
from thresher.errors import UsageError

# What the file systems call something that changes with a file's bytes.
_VERSIONS = ("generation", "etag", "ETag", "mtime", "last_modified", "LastModified", "modificationTime", "modify")


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (ConnectionError, TimeoutError) as error:
        raise Transient(str(error)) from None
    except OSError:
        raise
    except Exception as error:  # each file system raises the errors of its own client
        raise OSError(f"{type(error).__name__}: {error}") from None


class FsspecStore(ObjectStore):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root, options)
        try:
            self._system = fsspec.url_to_fs(root + "/", use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:
            raise UsageError(redact(f"cannot use {root}: {error}")) from None
        except Exception as error:
            raise OSError(f"{type(error).__name__}: {error}") from None

    def _call(self, method: str, *urls: str, **options: Any) -> Any:
        def once() -> Any:
            with _as_os_errors():
                return getattr(self._system, method)(*map(self._system._strip_protocol, urls), **options)

        return self.retrying(once)

    def _entry(self, url: str, info: Mapping[str, Any]) -> Entry:
        if info["type"] == "directory":
            return Entry(url, True)
        if info.get("size") is None:
            raise OSError(f"the size of {url} cannot be found")
        version = next((str(info[key]).strip('"') for key in _VERSIONS if info.get(key)), "")
        modified = time if isinstance(time := info.get("mtime"), int | float) else 0
        return Entry(url, False, info["size"], modified=modified, version=version, identity=str(info.get("ino", "")))

    def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return self._entry(path, self._call("info", path))
        return None

    def children(self, folder: str) -> list[Entry]:
        own = self._system._strip_protocol(folder).strip("/")
        listed = (info for info in self._call("ls", folder, detail=True) if info["name"].strip("/") != own)
        return [self._entry(f"{folder}/{info['name'].rstrip('/').rpartition('/')[2]}", info) for info in listed]

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        block = min(stop - start, 8 << 20)
        with self._call("open", file.path, mode="rb", block_size=block) as stream:
            try:
                stream.seek(start)
                while start < stop and (chunk := stream.read(min(block, stop - start))):
                    start += len(chunk)
                    yield chunk
            except Exception as error:
                raise Transient(f"{type(error).__name__}: {error}") from None

    def _make_parent(self, url: str) -> None:
        self._call("makedirs", url.rpartition("/")[0], exist_ok=True)

    def put(self, path: str, data: bytes) -> None:
        self._make_parent(path)
        self._call("pipe_file", path, value=data)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file", path)

    def remove_if_empty(self, folder: str) -> None:
        if not self.names(folder):
            with suppress(OSError):  # it has gone with its last file
                self._call("rmdir", folder)

    def replace(self, source: str, target: str) -> None:
        self._make_parent(target)
        try:
            self._call("mv", source, target)
        except OSError:
            if self.entry(source) or not self.entry(target):
                raise

    def start_upload(self, folder: str, name: str, listed: bool) -> Upload:
        url = f"{folder}/{ATTEMPTS}/{os.urandom(16).hex()}"
        self._make_parent(url)
        return _FileUpload(url, self._call("open", url, mode="wb"))

    def complete_upload(self, url: str, receipt: Any) -> None:
        self.replace(receipt, url)

    def abort_uploads(self, folder: str) -> bool:
        if self.entry(f"{folder}/{ATTEMPTS}"):
            self.remove_folder(f"{folder}/{ATTEMPTS}")
        return True


class _FileUpload(Upload):
    def __init__(self, url: str, stream: io.BufferedIOBase) -> None:
        self._url, self._stream = url, stream

    def write(self, data: bytes | memoryview) -> None:
        with _as_os_errors():
            self._stream.write(bytes(data))

    def finish(self) -> str:
        with _as_os_errors():
            self._stream.close()
        return self._url

    def close(self) -> None:
        with suppress(OSError):
            self.finish()
