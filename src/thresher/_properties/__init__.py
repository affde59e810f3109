"""Spark's and Hadoop's properties: their names, the files that hold them, and which of them are obeyed or refused."""

from thresher._properties.hadoop import Properties
from thresher._properties.names import aliases, canonical

__all__ = ["Properties", "aliases", "canonical"]
