"""Input and output: listing, splits, codecs, lines, and the commit of an output folder."""

from thresher._redaction import redact
from thresher._storage.compression import Codec, output_codec
from thresher._storage.dialects import HADOOP, MRJOB, SPARK, Dialect
from thresher._storage.listing import InputFile, list_files
from thresher._storage.locations import is_local, locate
from thresher._storage.reading import cut_lines
from thresher._storage.splits import FileSplit, SplitGroup
from thresher._storage.streams import open_input

__all__ = [
    "HADOOP",
    "MRJOB",
    "SPARK",
    "Codec",
    "Dialect",
    "FileSplit",
    "InputFile",
    "SplitGroup",
    "cut_lines",
    "is_local",
    "list_files",
    "locate",
    "open_input",
    "output_codec",
    "redact",
]
