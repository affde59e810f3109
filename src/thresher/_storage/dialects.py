"""Where Spark, Hadoop and mrjob differ in how they list files, split them and cut lines."""

import os
from typing import Literal, NamedTuple, Self

from thresher._properties import Properties

_INPUT = "mapreduce.input.fileinputformat."


class Dialect(NamedTuple):
    """The defaults are Spark's. Vary one with `_replace`."""

    # Listing.
    comma_lists: bool = True
    reads_hidden: bool = False  # names that start with `_` or `.`
    # "partitions" reads those that are named as Hive names them, `column=value`, and refuses others.
    subfolders: Literal["refuse", "read", "skip", "partitions"] = "refuse"
    file_scheme: str = "file:"  # what goes before a local path in a URI
    # Splits.
    unpacks: tuple[str, ...] | None = None  # the suffixes that mark an archive; None for every codec's
    splits_empty_files: bool = False
    largest_first: bool = False
    min_split: int = 1
    # Lines.
    delimiter: bytes | None = None  # None for LF, CR or CRLF
    separator: bytes | None = None  # of a table's fields, so that a quoted line break ends no line
    strips_bom: bool = True
    breaks_long_lines: bool = False  # at a space, TAB or form feed, for a reader of words: then no line is held whole
    # A line that is not valid in the encoding gets U+FFFD, is read as Latin-1, is an error, or stays as it is. The
    # last is for lines that are asked for as bytes, and means an error in any encoding but UTF-8.
    invalid_bytes: Literal["replace", "latin1", "refuse", "keep"] = "replace"
    repairs_bytes: bool = True  # lines asked for as bytes are checked too
    drops_from: int = 0  # the length from which a line is left out; 0 for none
    takes_line_properties: bool = True

    def obeying(self, hadoop: Properties) -> Self:
        """With what Hadoop's properties say of listing, splits and lines."""
        rules = self._replace(min_split=hadoop.size(_INPUT + "split.minsize", self.min_split))
        if hadoop.flag(_INPUT + "input.dir.recursive", False):
            rules = rules._replace(subfolders="read")
        elif self.subfolders == "refuse" and hadoop.flag(_INPUT + "input.dir.nonrecursive.ignore.subdirs", False):
            rules = rules._replace(subfolders="skip")
        if not self.takes_line_properties:
            return rules
        return rules._replace(
            delimiter=self.delimiter or os.fsencode(hadoop.get("textinputformat.record.delimiter", "")) or None,
            drops_from=hadoop.number("mapreduce.input.linerecordreader.line.maxlength", 0),
        )


SPARK = Dialect()
HADOOP = Dialect(splits_empty_files=True, largest_first=True, repairs_bytes=False)
MRJOB = Dialect(
    comma_lists=False,
    reads_hidden=True,
    subfolders="read",
    file_scheme="file://",
    unpacks=(".gz", ".bz2"),
    splits_empty_files=True,
    delimiter=b"\n",
    strips_bom=False,
    invalid_bytes="latin1",
    takes_line_properties=False,
    repairs_bytes=False,
)
