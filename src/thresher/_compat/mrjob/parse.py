"""Telling URIs from paths, and reading what a task reported."""

import io
import os
import re
from collections.abc import Iterable
from typing import Any

from thresher._compat.mrjob.py2 import to_unicode

_S3 = re.compile(r"s3[an]?://([^/]+)/(.*)")


def is_uri(uri: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]*://", uri) is not None


def is_s3_uri(uri: str) -> bool:
    return _S3.fullmatch(uri) is not None


def parse_s3_uri(uri: str) -> tuple[str, str]:
    """The bucket and the key."""
    if not (match := _S3.fullmatch(uri)):
        raise ValueError(f"{uri} is not an S3 URI")
    return match[1], match[2]


def to_uri(path_or_uri: str) -> str:
    return path_or_uri if is_uri(path_or_uri) else f"file://{os.path.abspath(path_or_uri)}"


def parse_mr_job_stderr(
    stderr: bytes | Iterable[bytes], counters: dict[str, dict[str, int]] | None = None
) -> dict[str, Any]:
    """The `counters`, `statuses` and `other` lines in the stderr of a sandboxed job."""
    counters = {} if counters is None else counters
    statuses, other = [], []
    for line in map(to_unicode, io.BytesIO(stderr) if isinstance(stderr, bytes) else stderr):
        if match := re.fullmatch(r"reporter:counter:([^,]*),([^,]*),(-?\d+)\s*", line):
            group = counters.setdefault(match[1], {})
            group[match[2]] = group.get(match[2], 0) + int(match[3])
        elif line.startswith("reporter:status:"):
            statuses.append(line.removeprefix("reporter:status:").rstrip("\r\n"))
        else:
            other.append(line)
    return {"counters": counters, "statuses": statuses, "other": other}
