"""Where Spark, Hadoop and mrjob differ in how they list files, split them and cut lines."""

from typing import Literal, NamedTuple


class Dialect(NamedTuple):
    """The defaults are Spark's. Vary one with `_replace`."""

    # Listing.
    comma_lists: bool = True
    reads_hidden: bool = False  # names that start with `_` or `.`
    subfolders: Literal["refuse", "read", "skip"] = "refuse"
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
    latin1_fallback: bool = False  # a line that is not UTF-8 is read as Latin-1, rather than given U+FFFD
    repairs_bytes: bool = True  # lines asked for as bytes are valid UTF-8 too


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
    latin1_fallback=True,
    repairs_bytes=False,
)
