"""Writing to S3.

An attempt uploads parts straight to the final key and leaves the upload unfinished, where no reader sees it. The
driver completes the winners' uploads and aborts the rest, so a new output is never copied. Files that join or replace
others are completed under a hidden name, and then copied within the store.
"""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from thresher._storage.commit import Upload
from thresher._storage.remote.object_commit import ATTEMPTS, ObjectStore
from thresher._storage.retries import Transient

# Some stores, such as R2, want all the parts of an upload but the last to be of one size.
PART_BYTES = 16 << 20
LEAST_PART_BYTES = 5 << 20
_MOST_PARTS = 10_000
# One request may copy 5 GiB at most. Parts of this size reach the largest object that there can be.
_COPY_BYTES = 1 << 30


class _Receipt(NamedTuple):
    upload_id: str
    tags: list[str]
    size: int


class S3Writer(ObjectStore):
    part_bytes = PART_BYTES

    def call(self, operation: str, url: str, **arguments: Any) -> Any:
        raise NotImplementedError

    def _pages(self, operation: str, folder: str, **arguments: Any) -> Iterator[Any]:
        raise NotImplementedError

    def put(self, path: str, data: bytes) -> None:
        self.call("put_object", path, Body=data)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.call("delete_object", path)

    def remove_if_empty(self, folder: str) -> None:
        if not self.names(folder):
            self.remove(f"{folder}/")

    def replace(self, source: str, target: str) -> None:
        if not (file := self.entry(source)):
            if not self.entry(target):
                raise FileNotFoundError(f"{source} has gone")
            return
        origin = {"Bucket": self.root.partition("://")[2], "Key": self.inner(source)[1:]}
        if file.size <= _COPY_BYTES:
            self.call("copy_object", target, CopySource=origin)
        else:
            upload_id, tags = self.call("create_multipart_upload", target)["UploadId"], []
            for number, start in enumerate(range(0, file.size, _COPY_BYTES), 1):
                span = f"bytes={start}-{min(start + _COPY_BYTES, file.size) - 1}"
                part = {"UploadId": upload_id, "PartNumber": number, "CopySource": origin, "CopySourceRange": span}
                tags.append(self.call("upload_part_copy", target, **part)["CopyPartResult"]["ETag"])
            self.complete_upload(target, _Receipt(upload_id, tags, file.size))
        self.remove(source)

    def start_upload(self, folder: str, name: str, listed: bool) -> Upload:
        return _MultipartUpload(self, folder, name, listed)

    def complete_upload(self, url: str, receipt: _Receipt) -> None:
        if not receipt.tags:
            self.put(url, b"")
            return
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in enumerate(receipt.tags, 1)]
        try:
            self.call("complete_multipart_upload", url, UploadId=receipt.upload_id, MultipartUpload={"Parts": parts})
        except FileNotFoundError:
            # That is also the answer to a second try, if the first got through and only its answer was lost.
            if not (file := self.entry(url)) or file.size != receipt.size:
                raise

    def abort_uploads(self, folder: str) -> bool:
        """Listing uploads takes a permission of its own, s3:ListBucketMultipartUploads, which many users lack."""
        try:
            pages = list(self._pages("list_multipart_uploads", folder))
        except Transient:
            raise
        except OSError:
            self.for_each(lambda note: self._abort_noted(folder, note), self.names(f"{folder}/{ATTEMPTS}"))
            self.remove_if_empty(f"{folder}/{ATTEMPTS}")
            return False
        keys = {upload["UploadId"]: upload["Key"] for page in pages for upload in page.get("Uploads", ())}
        self.for_each(lambda upload_id: self._abort(f"{self.root}/{keys[upload_id]}", upload_id), keys)
        return True

    def _abort_noted(self, folder: str, note: str) -> None:
        upload_id, _, name = self.read(f"{folder}/{ATTEMPTS}/{note}").decode().partition("\n")
        self._abort(f"{folder}/{name}", upload_id)
        self.remove(f"{folder}/{ATTEMPTS}/{note}")

    def _abort(self, url: str, upload_id: str) -> None:
        with suppress(FileNotFoundError, PermissionError):
            self.call("abort_multipart_upload", url, UploadId=upload_id)


class _MultipartUpload(Upload):
    def __init__(self, store: S3Writer, folder: str, name: str, listed: bool) -> None:
        self._store, self._folder, self._name, self._listed = store, folder, name, listed
        self._url = f"{folder}/{name}"
        self._id = ""
        self._tags: list[str] = []
        self._part = bytearray()
        self._size = 0

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:
            room = self._store.part_bytes - len(self._part)
            self._part += view[:room]
            view = view[room:]
            if len(self._part) == self._store.part_bytes:
                self._send()

    def _start(self) -> None:
        self._id = self._store.call("create_multipart_upload", self._url)["UploadId"]
        if not self._listed:
            self._store.put(f"{self._folder}/{ATTEMPTS}/{os.urandom(16).hex()}", f"{self._id}\n{self._name}".encode())

    def _send(self) -> None:
        if len(self._tags) == _MOST_PARTS:
            raise OSError(
                f"{self._name} needs more than the {_MOST_PARTS:,} parts that an upload may have; "
                "use more partitions, or raise fs.s3a.multipart.size"
            )
        if not self._id:
            self._start()
        digest = base64.b64encode(hashlib.md5(self._part, usedforsecurity=False).digest()).decode()
        answer = self._store.call(
            "upload_part",
            self._url,
            UploadId=self._id,
            PartNumber=len(self._tags) + 1,
            Body=self._part,
            ContentMD5=digest,
        )
        self._tags.append(answer["ETag"])
        self._size += len(self._part)
        self._part = bytearray()

    def finish(self) -> _Receipt:
        if self._part:
            self._send()
        return _Receipt(self._id, self._tags, self._size)

    def close(self) -> None:
        self._part = bytearray()
