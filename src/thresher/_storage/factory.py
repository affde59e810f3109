"""From a location to its store. A remote store's client is slow to import, so each loads when it is first needed."""

from thresher._extras import require
from thresher._properties.outcomes import Scope, refuse_unsupported
from thresher._settings import Settings
from thresher._storage.local import LocalStore
from thresher._storage.locations import is_local
from thresher._storage.remote.base import RemoteStore, connected
from thresher._storage.stores import Store
from thresher.errors import UsageError

_LOCAL = LocalStore()
_SCOPES: dict[str, Scope] = {
    **dict.fromkeys(("webhdfs", "swebhdfs"), "webhdfs"),
    **dict.fromkeys(("abfs", "abfss", "az", "adl", "wasb", "wasbs"), "azure"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
}


def store_of(location: str, settings: Settings) -> Store:
    if is_local(location):
        return _LOCAL
    scheme, _, rest = location.partition("://")
    root = f"{scheme}://{rest.partition('/')[0]}"
    if scope := _SCOPES.get(scheme.lower()):
        refuse_unsupported(settings.hadoop, scope)
    if scheme.lower().endswith(("hdfs", "viewfs")):
        refuse_unsupported(settings.values, "hdfs")
    options = {name: value for name, value in settings.hadoop.items() if name.startswith(("fs.", "dfs.", "hadoop."))}
    return connected(_kind_of(root), root, options)


def _kind_of(root: str) -> type[RemoteStore]:
    scheme = root.partition(":")[0].lower()
    if root.endswith("://") and scheme in ("s3", "s3a", "s3n", "webhdfs", "swebhdfs", "http", "https"):
        raise UsageError(f"a URL that starts with {scheme}: needs two slashes, and then a host or a bucket")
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
    if scheme in ("http", "https"):
        require("requests", "fsspec", f"{scheme}://")
        from thresher._storage.remote.web import WebStore

        return WebStore
    if scheme == "memory":
        raise UsageError("memory:// is not supported, as workers cannot see the driver's memory")
    if "::" in root and "[" not in root:
        raise UsageError("fsspec's chained URLs, with ::, are not supported")
    require("fsspec", "fsspec", f"{scheme}://")
    from thresher._storage.remote.fsspec_store import FsspecStore

    return FsspecStore
