"""Finding lines."""

import os
import re
from typing import Literal

from thresher.errors import UsageError
from thresher.jobs._pipeline import Counters, Input, Output, Pipeline, one_of, text_of


def grep(
    pattern: str,
    input: Input,
    output: Output,
    *,
    count: Literal["lines", "files"] | None = None,
    ignore_case: bool = False,
    invert: bool = False,
    with_filename: bool = False,
    overwrite: bool = False,
) -> Counters:
    """Writes the lines in which the regular expression `pattern` is found, in their order; with `invert`, the others.

    With `count`, it writes one number instead: how many such lines there are, or how many files have one.
    """
    one_of(None, "lines", "files", count=count)
    try:
        search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
    except re.error as error:
        raise UsageError(f"bad pattern {pattern!r}: {error}") from None

    def wanted(line: bytes) -> bool:
        return (search(text_of(line)) is None) == invert

    with Pipeline("grep", output, overwrite) as pipeline:
        lines = pipeline.stored_lines(input)
        if count == "files" or (with_filename and not count):
            found = pipeline.named(lines, input).filter(lambda named: wanted(named[1]))
            if count:
                return pipeline.save_one(found.keys().distinct().count())
            return pipeline.save(found.map(lambda named: os.fsencode(named[0]) + b":" + named[1]))
        lines = lines.filter(wanted)
        return pipeline.save_one(lines.count()) if count else pipeline.save(lines)
