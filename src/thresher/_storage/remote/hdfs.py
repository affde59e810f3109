"""HDFS through its own protocol, with hdfs-native, which reads Hadoop's configuration files and needs no JVM."""

import re
import shutil
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any
from urllib.parse import urlsplit

import hdfs_native

from thresher._storage.pins import Changed
from thresher._storage.remote import base
from thresher._storage.remote.hdfs_commit import HdfsStore
from thresher._storage.remote.webhdfs import WebHdfsStore
from thresher._storage.retries import Transient
from thresher._storage.stores import Block, Entry
from thresher.errors import UsageError

_DEFAULT_BLOCK_BYTES = 128 << 20
_WEB_ADDRESS = "dfs.namenode.http-address"
_PASSING = re.compile("IO error|RetriableException|StandbyException|SafeModeException")


@contextmanager
def _as_os_errors(kind: type[OSError] = OSError) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except Exception as error:  # most come as RuntimeError, with a Java stack trace after the first line
        text = str(error).partition("\n")[0].partition("\\n")[0]
        raise (Transient if _PASSING.search(text) else kind)(text) from None


def web_addresses(root: str, options: Mapping[str, str]) -> list[str]:
    """The web ports of the NameNodes behind `root`, as far as the options name them."""
    host = urlsplit(options.get("fs.defaultFS", "") if root.endswith("://") else root).hostname or ""
    of_service = (address for name, address in options.items() if name.lower().startswith(f"{_WEB_ADDRESS}.{host}."))
    single = options.get(_WEB_ADDRESS)
    return list(of_service) or ([single.replace("0.0.0.0", host)] if single else [])


class NativeHdfsStore(HdfsStore):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root, options)
        if root.lower() == "hdfs://" and not options.get("fs.defaultFS", "").startswith(("hdfs:", "viewfs:")):
            raise UsageError("an hdfs: path names no NameNode; write hdfs://HOST:PORT/PATH, or set fs.defaultFS")
        with _as_os_errors():
            self._client = hdfs_native.Client(None if root.endswith("://") else root, dict(options))
        # hdfs-native does not tell where blocks are, but a NameNode's web port does.
        self._webs = [WebHdfsStore(f"webhdfs://{address}", options) for address in web_addresses(root, options)]
        wire = " ".join(options.get(name, "") for name in ("hadoop.rpc.protection", "dfs.data.transfer.protection"))
        encrypted = options.get("dfs.encrypt.data.transfer", "").strip().lower() == "true"
        self._may_send_plainly = not encrypted and not re.search("(?i)privacy|integrity", wire)

    def _call(self, action: Callable[[], base.T]) -> base.T:
        def once() -> base.T:
            with _as_os_errors():
                return action()

        return self.retrying(once)

    def _entry(self, status: Any) -> Entry:
        block_size, time = status.blocksize or _DEFAULT_BLOCK_BYTES, status.modification_time
        return Entry(self.root + status.path, status.isdir, status.length, block_size, time / 1000, str(time))

    def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return self._entry(self._call(lambda: self._client.get_file_info(self.inner(path))))._replace(path=path)
        return None

    def children(self, folder: str) -> list[Entry]:
        return self._call(lambda: [self._entry(status) for status in self._client.list_status(self.inner(folder))])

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
            raise Changed("has become shorter")
        with _as_os_errors(Transient):
            yield from reader.read_range_stream(start, stop - start)

    def store_file(self, url: str, content: IO[bytes]) -> None:
        """hdfs-native gives up if a DataNode that it is sent to is dead, whereas WebHDFS goes round that node."""
        content.seek(0)
        with _as_os_errors():
            how = hdfs_native.WriteOptions(self.block_size, self.replication, self.file_mode, overwrite=True)
            writer = self._client.create(self.inner(url), how)
        try:
            with _as_os_errors(Transient), writer:
                shutil.copyfileobj(content, writer, base.CHUNK_BYTES)
        except Transient:
            for web in self._webs if self._may_send_plainly else ():
                with suppress(OSError):
                    return web.store_file(web.root + self.inner(url), content)
            raise

    def make_folder(self, path: str) -> None:
        self._call(lambda: self._client.mkdirs(self.inner(path), self.folder_mode, create_parent=True))

    def try_rename(self, source: str, target: str) -> bool:
        with suppress(FileNotFoundError, FileExistsError):
            self._call(lambda: self._client.rename(self.inner(source), self.inner(target), overwrite=False))
            return True
        return False

    def delete(self, url: str, recursive: bool) -> None:
        self._call(lambda: self._client.delete(self.inner(url), recursive))
