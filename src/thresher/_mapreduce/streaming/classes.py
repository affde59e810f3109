"""The Java classes that have a built-in equivalent."""

import re
from collections.abc import Collection

from thresher._properties import Properties
from thresher.errors import UsageError

_CLASS_NAME = re.compile(r"([a-z_]\w*\.){2,}[A-Z][\w$]*")
# For each role: the class that runs a command, and the word for the role in the property that holds that command.
_PIPES = {
    "mapper": ("PipeMapper", "map"),
    "combiner": ("PipeCombiner", "combine"),
    "reducer": ("PipeReducer", "reduce"),
}
# Other properties that name a class, with those that behave as Thresher does.
_OTHERS = {
    "mapred.map.runner.class": ["MapRunner", "PipeMapRunner"],
    "mapred.output.committer.class": ["FileOutputCommitter"],
    "stream.io.identifier.resolver.class": ["IdentifierResolver"],
    "stream.recordreader.class": ["LineRecordReader"],
}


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


def configured(properties: Properties, role: str, known: Collection[str]) -> str | None:
    """The class or command that properties give a role, for want of `-mapper` and the like."""
    if not (name := properties.text(f"mapred.{role}.class")):
        return None
    pipe, word = _PIPES[role]
    if built_in(name, [pipe]):
        from urllib.parse import unquote_plus

        return unquote_plus(properties.get(f"stream.{word}.streamprocessor", ""))
    return require(name, known, f"a {role}")


def check_the_rest(properties: Properties) -> None:
    for name, known in _OTHERS.items():
        require(properties.text(name, known[0]), known, name)
