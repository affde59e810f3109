"""Stores behind a URL. Their clients are slow to import and do not survive a fork, so each process connects anew."""

import os
from functools import lru_cache

from thresher._settings import Settings
from thresher._storage.stores import Store, require
from thresher.errors import UsageError


def connect(url: str, settings: Settings) -> Store:
    scheme, _, rest = url.partition("://")
    # Spark hands Hadoop the settings that start with `spark.hadoop.`.
    named = ((name.removeprefix("spark.hadoop."), value) for name, value in settings.values.items())
    options = tuple((name, value) for name, value in named if name.startswith(("fs.", "dfs.")))
    return _connect(os.getpid(), f"{scheme}://{rest.partition('/')[0]}", options)


@lru_cache(maxsize=32)
def _connect(process: int, root: str, options: tuple[tuple[str, str], ...]) -> Store:
    scheme = root.partition(":")[0].lower()
    if scheme in ("s3", "s3a", "s3n"):
        require("botocore", "s3", f"{scheme}://")
        from thresher._storage.remote.s3 import S3Store

        return S3Store(root, dict(options))
    if scheme in ("webhdfs", "swebhdfs"):
        require("requests", "hdfs", f"{scheme}://")
        from thresher._storage.remote.webhdfs import WebHdfsStore

        return WebHdfsStore(root)
    if scheme in ("hdfs", "viewfs"):
        require("hdfs_native", "hdfs", f"{scheme}://")
        from thresher._storage.remote.hdfs import NativeHdfsStore

        return NativeHdfsStore(root, dict(options))
    if scheme == "memory":
        raise UsageError("memory:// is not supported, as workers cannot see the driver's memory")
    if "::" in root and "[" not in root:
        raise UsageError("fsspec's chained URLs, with ::, are not supported")
    require("fsspec", "fsspec", f"{scheme}://")
    from thresher._storage.remote.fsspec_store import FsspecStore

    return FsspecStore(root)
