"""Hadoop's path syntax: comma lists, and globs with `*`, `?`, `[a-c]`, `[^a]`, `{x,y}` and backslash."""

import re
from collections.abc import Iterator

from thresher.errors import UsageError

_MAX_ALTERNATIVES = 10_000
_TOKEN = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)


def _structure(text: str) -> Iterator[tuple[int, str, int]]:
    """Each unescaped brace and comma: its index, itself, and how many braces are open around it."""
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[0] == "}" and depth:
            depth -= 1
            yield token.start(), "}", depth
        elif token[0] in ("{", ","):
            yield token.start(), token[0], depth
            depth += token[0] == "{"


def split_commas(text: str) -> list[str]:
    """Cuts at the commas outside braces."""
    cuts = [-1, *(index for index, mark, depth in _structure(text) if mark == "," and not depth), len(text)]
    return [text[cuts[i] + 1 : cuts[i + 1]] for i in range(len(cuts) - 1)]


def expand_braces(pattern: str) -> list[str]:
    done: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        braces = [index for index, mark, depth in _structure(text) if mark != "," and not depth]
        if len(braces) < 2:
            done.append(text)
            continue
        before, inside, after = text[: braces[0]], text[braces[0] + 1 : braces[1]], text[braces[1] + 1 :]
        pending += [before + choice + after for choice in reversed(split_commas(inside))]
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            raise UsageError(f"the braces in an input path stand for more than {_MAX_ALTERNATIVES:,} names")
    return done


def has_wildcard(segment: str) -> bool:
    return any(token in ("*", "?") or (token[0] == "[" and len(token) > 1) for token in _TOKEN.findall(segment))


def is_pattern(path: str) -> bool:
    return "{" in path or "\\" in path or (any(mark in path for mark in "*?[") and has_wildcard(path))


def unescape(segment: str) -> str:
    return re.sub(r"\\(.)", r"\1", segment)


def as_fnmatch(segment: str) -> str:
    """The same pattern in the syntax of `fnmatch`."""

    def convert(token: re.Match[str]) -> str:
        text = token[0]
        if text.startswith("\\") and len(text) == 2:
            return f"[{text[1]}]" if text[1] in "*?[" else text[1]
        return "[!" + text[2:] if text.startswith("[^") else text

    return _TOKEN.sub(convert, segment)
