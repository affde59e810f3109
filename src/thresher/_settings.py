"""Settings: their names, defaults and parsing. Spark's and Hadoop's names are used wherever the idea is theirs."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from thresher.errors import UsageError

T = TypeVar("T")

_SIZE_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}


def parse_size(text: str) -> int:
    """Bytes from `256m`, `1.5GB` or `4096`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match or (size := int(float(match[1]) * 2 ** _SIZE_UNITS[match[2]])) < 1:
        raise ValueError("expected a size such as 256m or 2g")
    return size


def parse_flag(text: str) -> bool:
    if (word := text.strip().lower()) not in ("true", "false"):
        raise ValueError("expected true or false")
    return word == "true"


def parse_count(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError("expected a whole number, zero or more")
    return int(text)


def _parse_encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ValueError("expected a text encoding that Python knows, such as utf-8, latin-1 or utf-16") from None
    return codecs.lookup(text).name


_KNOWN: dict[str, _Setting[Any]] = {}


class _Setting(Generic[T]):
    """One row of the table in `Settings`."""

    def __init__(self, name: str, parse: Callable[[str], T], default: T) -> None:
        self.name, self.parse, self.default = name, parse, default
        _KNOWN[name] = self

    def __get__(self, settings: Settings, owner: type) -> T:
        value: T = settings.parsed.get(self.name, self.default)
        return value


class Settings:
    """Checked settings. `values` keeps every string given, known or not; only unknown `thresher.*` names are errors."""

    master = _Setting("spark.master", str, "local[*]")
    app_name = _Setting("spark.app.name", str, "thresher")
    local_dir = _Setting[str | None]("spark.local.dir", str, None)
    history_dir = _Setting[str | None]("thresher.history.dir", str, None)
    # None leaves the budget to each node, which knows its own memory.
    memory = _Setting[int | None]("thresher.memory", parse_size, None)
    encoding = _Setting("thresher.encoding", _parse_encoding, "utf-8")
    max_line_bytes = _Setting("thresher.maxLineBytes", parse_size, 256 << 20)
    skip_bad_records = _Setting("thresher.skipBadRecords", parse_count, 0)
    lift = _Setting("thresher.lift", parse_flag, True)
    ui = _Setting("thresher.ui", parse_flag, False)

    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self.values = dict(values or {})
        self.parsed: dict[str, Any] = {}
        for name, text in self.values.items():
            if name in _KNOWN:
                try:
                    self.parsed[name] = _KNOWN[name].parse(text)
                except ValueError as error:
                    raise UsageError(f"bad value {text!r} for {name}: {error}") from None
            elif name.lower().startswith("thresher."):
                raise UsageError(_unknown(name))

    @classmethod
    def for_program(cls, values: Mapping[str, str] | None = None) -> Settings:
        """What a program asks for, laid over the command line's `--conf` and under its dedicated flags."""
        return cls({**command_line_defaults, **(values or {}), **command_line_flags})


# Filled in by the `thresher` command before it runs anything.
command_line_defaults: dict[str, str] = {}
command_line_flags: dict[str, str] = {}


def _unknown(name: str) -> str:
    import difflib

    ours = sorted(known for known in _KNOWN if known.startswith("thresher."))
    close = difflib.get_close_matches(name, ours, n=1, cutoff=0.8)
    return f"unknown setting {name}; " + (f"did you mean {close[0]}?" if close else f"there are {', '.join(ours)}")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
