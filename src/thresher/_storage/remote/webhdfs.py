"""HDFS through its REST interface.

fsspec's client has no timeouts, retries or block hosts, and takes a DataNode's error page for the file's bytes.
"""

import os
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import IO, Any
from urllib.parse import quote, urlsplit

import requests

from thresher._storage.locations import hadoop_user
from thresher._storage.remote import base
from thresher._storage.remote.hdfs_commit import HdfsStore
from thresher._storage.retries import Transient
from thresher._storage.stores import Block, Entry

# How often the NameNode is asked again when it names a DataNode that has already failed us.
_REDIRECT_TRIES = 12
_PASSING = ("RetriableException", "StandbyException", "IOException", "SafeModeException", "BlockMissingException")


class WebHdfsStore(HdfsStore):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root, options)
        parts = urlsplit(root)
        scheme, port = ("https", 9871) if parts.scheme == "swebhdfs" else ("http", 9870)
        address = parts.netloc.rpartition("@")[2]
        self._api = f"{scheme}://{address}{'' if address.rpartition(':')[2].isdigit() else f':{port}'}/webhdfs/v1"
        self._user = parts.username or hadoop_user()
        self._session = requests.Session()
        self._suspects: set[str] = set()  # DataNodes whose latest request failed

    def _send(self, method: str, address: str, **options: Any) -> requests.Response:
        timeout = base.CONNECT_SECONDS, base.READ_SECONDS
        try:
            answer = self._session.request(method, address, timeout=timeout, allow_redirects=False, **options)
            if answer.status_code >= 400:
                raise _failure(answer)
        except requests.RequestException as error:
            raise Transient(f"no answer from {urlsplit(address).netloc} ({type(error).__name__})") from None
        return answer

    def _request(self, method: str, url: str, operation: str, stream: bool = False, **query: Any) -> requests.Response:
        query = {"op": operation, "user.name": self._user, **query}
        return self._send(method, self._api + quote(self.inner(url)), params=query, stream=stream)

    def _ask(self, method: str, url: str, operation: str, **query: Any) -> Any:
        answer = self.retrying(lambda: self._request(method, url, operation, **query))
        try:
            return answer.json()
        except ValueError:
            raise OSError(f"{urlsplit(self._api).netloc} does not speak WebHDFS") from None

    def _redirect(self, method: str, url: str, operation: str, **query: Any) -> requests.Response:
        """The NameNode's answer, which names a DataNode. A gateway such as HttpFS may send the data itself."""
        for attempt in range(_REDIRECT_TRIES):
            hosts = ",".join(suspect.rpartition(":")[0] for suspect in self._suspects) if attempt % 2 else None
            try:
                answer = self._request(method, url, operation, stream=True, excludedatanodes=hosts, **query)
            except OSError:
                if hosts:  # there may be no other
                    continue
                raise
            if not answer.is_redirect or urlsplit(answer.headers["Location"]).netloc not in self._suspects:
                break
            answer.close()
        return answer

    def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return _entry(path, self._ask("GET", path, "GETFILESTATUS")["FileStatus"])
        return None

    def children(self, folder: str) -> list[Entry]:
        statuses: list[Any] = []
        while True:
            after = statuses[-1]["pathSuffix"] if statuses else None
            page = self._ask("GET", folder, "LISTSTATUS_BATCH", startafter=after)["DirectoryListing"]
            statuses += page["partialListing"]["FileStatuses"]["FileStatus"]
            if page["remainingEntries"] and (not statuses or statuses[-1]["pathSuffix"] == after):
                raise OSError("the server sends the same page of its listing again")
            if not page["remainingEntries"]:
                return [_entry(f"{folder}/{status['pathSuffix']}", status) for status in statuses]

    def blocks(self, file: Entry) -> list[Block]:
        try:
            found = self._ask("GET", file.path, "GETFILEBLOCKLOCATIONS")["BlockLocations"]["BlockLocation"]
        except (OSError, KeyError):  # an older server; tasks then have no preference
            return []
        return [Block(block["offset"], block["length"], tuple(block["hosts"])) for block in found]

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        answer = self._redirect("GET", file.path, "OPEN", offset=start, length=stop - start)
        node = urlsplit(answer.headers.get("Location", "")).netloc
        try:
            if answer.is_redirect:
                answer.close()
                answer = self._send("GET", answer.headers["Location"], stream=True)
            with answer:
                if answer.status_code != 200:
                    raise OSError(f"unexpected status {answer.status_code}")
                self._suspects.discard(node)
                yield from answer.iter_content(base.CHUNK_BYTES)
        except (Transient, requests.RequestException) as error:
            self._suspects.update([node] if node else [])
            raise Transient(str(error)) from None

    def store_file(self, url: str, content: IO[bytes]) -> None:
        how = {"permission": f"{self.file_mode:o}", "replication": self.replication, "blocksize": self.block_size}
        with self._redirect("PUT", url, "CREATE", overwrite="true", **how) as answer:
            address = answer.headers.get("Location")
        if not address:
            raise OSError("the NameNode named no DataNode to write to")
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        try:
            self._send(
                "PUT", address, data=content if size else b"", headers={"Content-Type": "application/octet-stream"}
            )
        except Transient:
            self._suspects.add(urlsplit(address).netloc)
            raise
        if not (stored := self.entry(url)) or stored.size != size:
            raise Transient("a DataNode did not store the whole file")

    def make_folder(self, path: str) -> None:
        self._ask("PUT", path, "MKDIRS", permission=f"{self.folder_mode:o}")

    def try_rename(self, source: str, target: str) -> bool:
        """Given a folder that exists, the server moves the source into it. So if the name stays, we give the parent."""
        parent, _, name = target.rpartition("/")
        destination = self.inner(parent if source.endswith(f"/{name}") else target)
        return bool(self._ask("PUT", source, "RENAME", destination=destination)["boolean"])

    def delete(self, url: str, recursive: bool) -> None:
        self._ask("DELETE", url, "DELETE", recursive=str(recursive).lower())


def _entry(url: str, status: Mapping[str, Any]) -> Entry:
    is_folder = status["type"] == "DIRECTORY"
    time, identity = status["modificationTime"], str(status.get("fileId", ""))
    return Entry(url, is_folder, status["length"], status["blockSize"], time / 1000, str(time), identity)


def _failure(answer: requests.Response) -> OSError:
    if answer.status_code == 401:
        return PermissionError("the server asks for Kerberos, which only hdfs:// URLs support")
    try:
        remote = answer.json()["RemoteException"]
        name, message = remote["exception"], remote["message"].partition("\n")[0]
    except (ValueError, KeyError, TypeError, AttributeError):
        name, message = "", f"the server answered {answer.status_code} {answer.reason}"
    if name == "FileNotFoundException":
        return FileNotFoundError(message)
    return Transient(message) if name in _PASSING or answer.status_code >= 500 else OSError(message)
