"""The helpers that jobs and their drivers import."""

import logging
import os
import shlex
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import IO, Any, TypeVar

H = TypeVar("H", bound=Hashable)

shlex_split = shlex.split


def cmd_line(args: Iterable[object]) -> str:
    """One string that a shell would cut into `args`."""
    return shlex.join(map(str, args))


def expand_path(path: str | None) -> str | None:
    """Fills in `~` and environment variables."""
    return path and os.path.expanduser(os.path.expandvars(path))


def file_ext(filename: str) -> str:
    """Everything from the first dot that is not a leading one: `.tar.gz` for `logs.tar.gz`."""
    _, dot, rest = filename.lstrip(".").partition(".")
    return dot + rest


def log_to_null(name: str | None = None) -> None:
    logging.getLogger(name).addHandler(logging.NullHandler())


def log_to_stream(
    name: str | None = None,
    stream: IO[str] | None = None,
    format: str | None = None,
    level: int | None = None,
    debug: bool = False,
) -> None:
    handler = logging.StreamHandler(stream or sys.stderr)
    handler.setFormatter(logging.Formatter(format))
    logger = logging.getLogger(name)
    logger.setLevel(level if level is not None else logging.DEBUG if debug else logging.INFO)
    logger.addHandler(handler)


def safeeval(
    expr: str | bytes, globals: Mapping[str, Any] | None = None, locals: Mapping[str, Any] | None = None
) -> Any:
    """Evaluates a `repr`, with no built-in names but `range` and `set`. Despite its name it is no sandbox."""
    return eval(expr, {"__builtins__": {"range": range, "set": set}, **(globals or {})}, locals)


def to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines, each with its LF. An empty chunk marks the end of a file, and so of a line."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            yield b"".join([*unfinished, line, b"\n"])
            unfinished.clear()
        if rest:
            unfinished.append(rest)
        elif unfinished and not chunk:
            yield b"".join(unfinished)
            unfinished.clear()
    if unfinished:
        yield b"".join(unfinished)


def unique(items: Iterable[H]) -> Iterator[H]:
    return iter(dict.fromkeys(items))
