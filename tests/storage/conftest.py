from support.services import hdfs, s3  # noqa: F401
