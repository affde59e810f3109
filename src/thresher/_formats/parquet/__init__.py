"""Parquet files, through pyarrow, which the driver imports only for a schema that it has to look into."""

from thresher._extras import require

CODECS = ("snappy", "zstd", "gzip", "brotli", "lz4", "none")


def require_pyarrow() -> None:
    require("pyarrow", "parquet", "Parquet")
