"""S3 and its look-alikes, through botocore."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import botocore.config
import botocore.exceptions
import botocore.session
import urllib3.exceptions

from thresher._properties import Properties
from thresher._storage.remote import base
from thresher._storage.remote.files import PARALLEL_REQUESTS
from thresher._storage.remote.s3_commit import LEAST_PART_BYTES, S3Writer
from thresher._storage.stores import Entry
from thresher.errors import UsageError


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


class S3Store(S3Writer):
    def __init__(self, root: str, options: Mapping[str, str]) -> None:
        super().__init__(root, options)
        self._bucket = root.partition("://")[2]
        if "@" in self._bucket or ":" in self._bucket:
            raise UsageError("an S3 URL cannot hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

        def option(name: str) -> str:
            return options.get(f"fs.s3a.bucket.{self._bucket}.{name}", options.get(f"fs.s3a.{name}", "")).strip()

        if size := option("multipart.size"):
            self.part_bytes = max(
                LEAST_PART_BYTES, Properties({"fs.s3a.multipart.size": size}).size("fs.s3a.multipart.size", 0)
            )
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
