"""The Java classes that have a built-in equivalent."""

import re
from collections.abc import Collection

from thresher.errors import UsageError

_CLASS_NAME = re.compile(r"([a-z_]\w*\.){2,}[A-Z][\w$]*")


def built_in(name: str, known: Collection[str]) -> str | None:
    """Which of the `known` classes is meant by a short name, or by a full one in any of Hadoop's packages."""
    package, _, short = name.strip().rpartition(".")
    return short if short in known and (not package or package.startswith("org.apache.hadoop.")) else None


def require(name: str, known: Collection[str], what: str) -> str:
    if found := built_in(name, known):
        return found
    raise UsageError(f"the Java class {name} is not supported as {what}; Thresher has {', '.join(known)} built in")


def looks_like_class(command: str) -> bool:
    return _CLASS_NAME.fullmatch(command.strip()) is not None
