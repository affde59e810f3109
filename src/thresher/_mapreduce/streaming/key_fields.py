"""The options of Hadoop's key-field partitioner and comparator, which are modelled on those of `sort`."""

import re
from typing import NamedTuple

from thresher._core import Column, hadoop
from thresher.errors import UsageError

_RANGE = re.compile(r"(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?")


class KeyRange(NamedTuple):
    """Fields and characters count from 1. An end of 0 is the end of the key, or of the field."""

    start_field: int = 1
    start_char: int = 1
    end_field: int = 0
    end_char: int = 0
    numeric: bool = False
    reverse: bool = False


class KeyFields(NamedTuple):
    separator: bytes
    ranges: list[KeyRange]

    def hashes(self, keys: Column) -> Column:
        return hadoop.key_field_hashes(keys, self.separator, self.ranges)

    def sort_keys(self, keys: Column) -> Column:
        return hadoop.sort_keys(keys, self.separator, self.ranges)


def parse_ranges(options: str) -> tuple[list[KeyRange], list[str]]:
    """The ranges in options such as `-k2,2nr -k1`, and the words that Hadoop would ignore."""
    ranges, ignored, shared = [], [], ""
    for word in re.sub(r"(?<!\S)-k\s+", "-k", options).split():
        if word in ("-n", "-r", "-nr"):
            shared += word
        elif word.startswith("-k"):
            ranges.append(_parse_range(word))
        else:
            ignored.append(word)
    if options and not ranges:
        ranges.append(KeyRange())
    flags = {"numeric": "n" in shared, "reverse": "r" in shared}
    return [r if r.numeric or r.reverse else r._replace(**flags) for r in ranges], ignored


def _parse_range(word: str) -> KeyRange:
    match = _RANGE.fullmatch(word, 2)
    if not match or not int(match[1]) or not int(match[2] or 1):
        raise UsageError(f"bad key field option {word!r}: expected -kF[.C][nr][,F[.C][nr]], counting from 1")
    flags = match[3] + (match[6] or "")
    return KeyRange(
        int(match[1]), int(match[2] or 1), int(match[4] or 0), int(match[5] or 0), "n" in flags, "r" in flags
    )
