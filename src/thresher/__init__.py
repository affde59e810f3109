"""Thresher: PySpark RDD programs, Hadoop Streaming and mrjob jobs on one fast engine, with no JVM."""

__version__ = "0.1.0"
