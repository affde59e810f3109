"""HDFS through its own protocol, with hdfs-native, which reads Hadoop's configuration files and needs no JVM."""

import os
import shutil
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import hdfs_native

from thresher._storage.remote import base
from thresher._storage.remote.hdfs_commit import HdfsStore
from thresher._storage.remote.webhdfs import WebHdfsStore
from thresher._storage.stores import Block, Entry

_DEFAULT_BLOCK_BYTES = 128 << 20
_WEB_ADDRESS = "dfs.namenode.http-address"


@contextmanager
def _as_os_errors(kind: type[OSError] = OSError) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except Exception as error:  # most come as RuntimeError, with a Java stack trace after the first line
        raise kind(str(error).partition("\n")[0].partition("\\n")[0]) from None


def web_addresses(root: str, options: Mapping[str, str]) -> list[str]:
    """The web ports of the NameNodes behind `root`, as far as the settings or Hadoop's own files name them."""
    home = os.environ.get("HADOOP_HOME")
    folder = os.environ.get("HADOOP_CONF_DIR") or (home and os.path.join(home, "etc", "hadoop"))
    configured: dict[str, str] = {}
    for name in ("core-site.xml", "hdfs-site.xml") if folder else ():
        with suppress(FileNotFoundError):
            for entry in ElementTree.parse(f"{folder}/{name}").iter("property"):
                configured[entry.findtext("name", "").strip()] = entry.findtext("value", "").strip()
    configured |= options
    host = urlsplit(configured.get("fs.defaultFS", "") if root.endswith("://") else root).hostname or ""
    of_service = (address for name, address in configured.items() if name.lower().startswith(f"{_WEB_ADDRESS}.{host}."))
    single = configured.get(_WEB_ADDRESS)
    return list(of_service) or ([single.replace("0.0.0.0", host)] if single else [])


class NativeHdfsStore(HdfsStore):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root, options)
        with _as_os_errors():
            self._client = hdfs_native.Client(None if root.endswith("://") else root, dict(options))
        # hdfs-native does not tell where blocks are, but a NameNode's web port does.
        self._webs = [WebHdfsStore(f"webhdfs://{address}", options) for address in web_addresses(root, options)]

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
        """A web port that does not answer, such as a standby's, is not asked again."""
        while file.size and (webs := self._webs):
            if blocks := webs[0].blocks(file._replace(path=webs[0].root + self.inner(file.path))):
                return blocks
            self._webs = webs[1:]
        return []

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        with _as_os_errors():
            reader = self._client.read(self.inner(file.path))
        if len(reader) < stop:
            raise OSError("it was replaced while it was being read")
        with _as_os_errors(base.Transient):
            yield from reader.read_range_stream(start, stop - start)

    def store_file(self, url: str, content: IO[bytes]) -> None:
        """hdfs-native gives up if a DataNode that it is sent to is dead, whereas WebHDFS goes round that node."""
        content.seek(0)
        with _as_os_errors():
            writer = self._client.create(self.inner(url), hdfs_native.WriteOptions(overwrite=True))
        try:
            with _as_os_errors(base.Transient), writer:
                shutil.copyfileobj(content, writer, base.CHUNK_BYTES)
        except base.Transient:
            for web in self._webs:
                with suppress(OSError):
                    return web.store_file(web.root + self.inner(url), content)
            raise

    def make_folder(self, path: str) -> None:
        with _as_os_errors():
            self._client.mkdirs(self.inner(path), create_parent=True)

    def try_rename(self, source: str, target: str) -> bool:
        with suppress(FileNotFoundError, FileExistsError), _as_os_errors():
            self._client.rename(self.inner(source), self.inner(target), overwrite=False)
            return True
        return False

    def delete(self, url: str, recursive: bool) -> None:
        with _as_os_errors():
            self._client.delete(self.inner(url), recursive)
