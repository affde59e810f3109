"""S3 and its look-alikes, through botocore.

An attempt uploads parts straight to the final key and leaves the upload unfinished, where no reader sees it. The
driver completes the winners' uploads and aborts the rest, so nothing is ever copied.
"""

import base64
import hashlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import botocore.config
import botocore.exceptions
import botocore.session
import urllib3.exceptions

from thresher._storage.commit import Upload
from thresher._storage.remote import base
from thresher._storage.remote.object_commit import PARALLEL_REQUESTS, ObjectStore
from thresher._storage.stores import Entry
from thresher.errors import UsageError

# An upload has 10,000 parts at most, so the size of a part doubles after every thousand.
_FIRST_PART_BYTES = 8 << 20


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """botocore has already retried whatever is worth it."""
    try:
        yield
    except botocore.exceptions.ClientError as error:
        code, message = (error.response.get("Error", {}).get(field, "") for field in ("Code", "Message"))
        if code == "PreconditionFailed":
            raise OSError("it was replaced while it was being read") from None
        kind = FileNotFoundError if code in ("404", "NoSuchKey", "NoSuchUpload") else OSError
        raise kind(f"{message} ({code})") from None
    except botocore.exceptions.BotoCoreError as error:
        raise OSError(str(error)) from None


class S3Store(ObjectStore):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root, options)
        self._bucket = root.partition("://")[2]
        if "@" in self._bucket or ":" in self._bucket:
            raise UsageError("an S3 URL cannot hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

        def option(name: str) -> str:
            return options.get(f"fs.s3a.bucket.{self._bucket}.{name}", options.get(f"fs.s3a.{name}", "")).strip()

        endpoint = option("endpoint")
        if endpoint and "://" not in endpoint:
            endpoint = f"{'http' if option('connection.ssl.enabled').lower() == 'false' else 'https'}://{endpoint}"
        config = botocore.config.Config(
            connect_timeout=base.CONNECT_SECONDS,
            read_timeout=base.READ_SECONDS,
            retries={"mode": "standard", "total_max_attempts": base.ATTEMPTS - 1},
            max_pool_connections=PARALLEL_REQUESTS,
            # Not every store knows the newer checksums. Parts carry an MD5 instead.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={"addressing_style": "path"} if option("path.style.access").lower() == "true" else None,
            signature_version=botocore.UNSIGNED if "Anonymous" in option("aws.credentials.provider") else None,
        )
        try:
            self._client = botocore.session.get_session().create_client(
                "s3",
                endpoint_url=endpoint or None,
                region_name=option("endpoint.region") or None,
                aws_access_key_id=option("access.key") or None,
                aws_secret_access_key=option("secret.key") or None,
                aws_session_token=option("session.token") or None,
                config=config,
            )
        except (botocore.exceptions.BotoCoreError, ValueError) as error:
            raise UsageError(f"cannot connect to {root}: {error}") from None

    def call(self, operation: str, url: str, **arguments: Any) -> Any:
        with _as_os_errors():
            return getattr(self._client, operation)(Bucket=self._bucket, Key=self.inner(url)[1:], **arguments)

    def _pages(self, operation: str, folder: str, **arguments: Any) -> Iterator[Any]:
        prefix = (self.inner(folder).rstrip("/") + "/")[1:]
        with _as_os_errors():
            yield from self._client.get_paginator(operation).paginate(Bucket=self._bucket, Prefix=prefix, **arguments)

    def entry(self, path: str) -> Entry | None:
        if self.inner(path) != "/":
            with suppress(FileNotFoundError):
                head = self.call("head_object", path)
                # Some stores answer for a folder as if it were an empty object.
                if "directory" not in head.get("ContentType", ""):
                    return Entry(path, False, head["ContentLength"], version=head.get("ETag", ""))
        page = next(self._pages("list_objects_v2", path, PaginationConfig={"PageSize": 1}))
        return Entry(path, True) if page.get("Contents") or page.get("IsTruncated") else None

    def children(self, folder: str) -> list[Entry]:
        children = []
        for page in self._pages("list_objects_v2", folder, Delimiter="/"):
            children += [Entry(f"{self.root}/{each['Prefix'][:-1]}", True) for each in page.get("CommonPrefixes", ())]
            children += [
                Entry(f"{self.root}/{each['Key']}", False, each["Size"], modified=each["LastModified"].timestamp())
                for each in page.get("Contents", ())
                if not each["Key"].endswith(("/", "_$folder$"))
            ]
        return children

    def fetch(self, file: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        same = {"IfMatch": file.version} if file.version else {}
        answer = self.call("get_object", file.path, Range=f"bytes={start}-{stop - 1}", **same)
        with closing(answer["Body"]) as body:
            if answer.get("ContentLength", stop - start) != stop - start:
                raise OSError("the store did not send the range that was asked for")
            try:
                yield from body.iter_chunks(base.CHUNK_BYTES)
            except (botocore.exceptions.BotoCoreError, urllib3.exceptions.HTTPError) as error:
                raise base.Transient(str(error)) from None

    def put(self, url: str, data: bytes) -> None:
        self.call("put_object", url, Body=data)

    def remove(self, url: str) -> None:
        with suppress(FileNotFoundError):
            self.call("delete_object", url)

    def start_upload(self, folder: str, name: str) -> Upload:
        return _MultipartUpload(self, f"{folder}/{name}")

    def complete_upload(self, url: str, receipt: Any) -> None:
        upload_id, tags = receipt
        if tags:
            parts = [{"PartNumber": number, "ETag": tag} for number, tag in enumerate(tags, 1)]
            self.call("complete_multipart_upload", url, UploadId=upload_id, MultipartUpload={"Parts": parts})
        else:
            self.put(url, b"")

    def abort_uploads(self, folder: str) -> None:
        uploads = [each for page in self._pages("list_multipart_uploads", folder) for each in page.get("Uploads", ())]
        for upload in uploads:
            with suppress(FileNotFoundError):
                self.call("abort_multipart_upload", f"{self.root}/{upload['Key']}", UploadId=upload["UploadId"])


class _MultipartUpload(Upload):
    def __init__(self, store: S3Store, url: str) -> None:
        self._store, self._url = store, url
        self._id = ""
        self._tags: list[str] = []
        self._part = bytearray()

    def write(self, data: bytes | memoryview) -> None:
        self._part += data
        if len(self._part) >= _FIRST_PART_BYTES << len(self._tags) // 1000:
            self._send()

    def _send(self) -> None:
        self._id = self._id or self._store.call("create_multipart_upload", self._url)["UploadId"]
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
        self._part = bytearray()

    def finish(self) -> tuple[str, list[str]]:
        if self._part:
            self._send()
        return self._id, self._tags

    def close(self) -> None:
        self._part = bytearray()
