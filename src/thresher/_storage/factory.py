"""From a location to its store. A remote store's client is slow to import, so each loads when it is first needed."""

from thresher._extras import require
from thresher._settings import Settings
from thresher._storage.local import LocalStore
from thresher._storage.remote.base import RemoteStore, connected
from thresher._storage.stores import Store, is_local
from thresher.errors import UsageError

_LOCAL = LocalStore()


def store_of(location: str, settings: Settings) -> Store:
    if is_local(location):
        return _LOCAL
    scheme, _, rest = location.partition("://")
    root = f"{scheme}://{rest.partition('/')[0]}"
    # Spark hands Hadoop the settings that start with `spark.hadoop.`.
    named = ((name.removeprefix("spark.hadoop."), value) for name, value in settings.values.items())
    options = {name: value for name, value in named if name.startswith(("fs.", "dfs."))}
    return connected(_kind_of(root), root, options)


def _kind_of(root: str) -> type[RemoteStore]:
    scheme = root.partition(":")[0].lower()
    if scheme in ("s3", "s3a", "s3n"):
        require("botocore", "s3", f"{scheme}://")
        from thresher._storage.remote.s3 import S3Store

        return S3Store
    if scheme in ("webhdfs", "swebhdfs"):
        require("requests", "hdfs", f"{scheme}://")
        from thresher._storage.remote.webhdfs import WebHdfsStore

        return WebHdfsStore
    if scheme in ("hdfs", "viewfs"):
        require("hdfs_native", "hdfs", f"{scheme}://")
        from thresher._storage.remote.hdfs import NativeHdfsStore

        return NativeHdfsStore
    if scheme == "memory":
        raise UsageError("memory:// is not supported, as workers cannot see the driver's memory")
    if "::" in root and "[" not in root:
        raise UsageError("fsspec's chained URLs, with ::, are not supported")
    require("fsspec", "fsspec", f"{scheme}://")
    from thresher._storage.remote.fsspec_store import FsspecStore

    return FsspecStore
