"""HDFS through its own protocol, with hdfs-native, which reads Hadoop's configuration files and needs no JVM."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import hdfs_native

from thresher._settings import Settings
from thresher._storage.commit import Upload
from thresher._storage.remote import base
from thresher._storage.remote.hdfs_commit import HdfsStore
from thresher._storage.remote.webhdfs import WebHdfsStore
from thresher._storage.stores import Block, Entry

_DEFAULT_BLOCK_BYTES = 128 << 20


@contextmanager
def _as_os_errors(kind: type[OSError] = OSError) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except Exception as error:  # most come as RuntimeError, with a Java stack trace after the first line
        raise kind(str(error).partition("\n")[0].partition("\\n")[0]) from None


class NativeHdfsStore(HdfsStore):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root)
        with _as_os_errors():
            self._client = hdfs_native.Client(None if root.endswith("://") else root, dict(options))
        # hdfs-native does not tell where blocks are, but the NameNode's web port does.
        web = options.get("dfs.namenode.http-address")
        self._web = WebHdfsStore(f"webhdfs://{web}") if web else None

    def _entry(self, status: Any) -> Entry:
        block_size = status.blocksize or _DEFAULT_BLOCK_BYTES
        return Entry(self.root + status.path, status.isdir, status.length, block_size, status.modification_time / 1000)

    def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError), _as_os_errors():
            return self._entry(self._client.get_file_info(self.inner(path)))._replace(path=path)
        return None

    def children(self, folder: str) -> list[Entry]:
        with _as_os_errors():
            return [self._entry(status) for status in self._client.list_status(self.inner(folder))]

    def blocks(self, file: Entry) -> list[Block]:
        return self._web.blocks(file._replace(path=self._web.root + self.inner(file.path))) if self._web else []

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        with _as_os_errors():
            reader = self._client.read(self.inner(file.path))
        if len(reader) < stop:
            raise OSError("it was replaced while it was being read")
        with _as_os_errors(base.Transient):
            yield from reader.read_range_stream(start, stop - start)

    def create(self, url: str, settings: Settings) -> Upload:
        with _as_os_errors():
            return _StreamedUpload(url, self._client.create(self.inner(url)))

    def make_folder(self, url: str) -> None:
        with _as_os_errors():
            self._client.mkdirs(self.inner(url), create_parent=True)

    def move_into(self, url: str, folder: str) -> bool:
        with suppress(FileNotFoundError, FileExistsError), _as_os_errors():
            self._client.rename(self.inner(url), self.inner(f"{folder}/{url.rpartition('/')[2]}"), overwrite=False)
            return True
        return False

    def delete(self, url: str, recursive: bool) -> None:
        with _as_os_errors():
            self._client.delete(self.inner(url), recursive)


class _StreamedUpload(Upload):
    def __init__(self, url: str, writer: Any) -> None:
        self._url, self._writer = url, writer

    def write(self, data: bytes | memoryview) -> None:
        with _as_os_errors():
            self._writer.write(bytes(data))

    def finish(self) -> str:
        writer, self._writer = self._writer, None
        with _as_os_errors():
            writer.close()
        return self._url

    def close(self) -> None:
        if self._writer:
            with suppress(OSError):
                self.finish()
