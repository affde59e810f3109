"""Finding the program's own modules, which nodes do not have, as opposed to installed ones, which they must."""

import ast
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

from thresher._backends.machine import in_scratch


class UserModules:
    """Those that have been imported, and those that an `import` statement in one of them or in the script names."""

    def __init__(self) -> None:
        folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
        self._installed = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
        self._seen: set[str] = set()
        self._unread = [script] if (script := getattr(sys.modules["__main__"], "__file__", None)) else []

    def new(self) -> Iterator[tuple[str, str]]:
        """Each file or package not given before, with its path from an import root."""
        names = list(sys.modules.copy().keys() - self._seen)
        while names or self._unread:
            if not names:
                names += _imported_by(self._unread.pop())
            elif (name := names.pop()) not in self._seen:
                self._seen.add(name)
                if (unit := self._unit(name)) and unit[0] not in self._seen:
                    self._seen.add(unit[0])
                    self._unread += _sources(unit[0])
                    yield unit

    def _unit(self, name: str) -> tuple[str, str] | None:
        """The outermost package or module on the way to `name`. A folder with no `__init__.py` is not one."""
        parts = name.split(".")
        if parts[0] in sys.stdlib_module_names or parts[0] in ("thresher", "__main__", "__mp_main__"):
            return None
        for depth in range(1, len(parts) + 1):
            if not (spec := _spec(".".join(parts[:depth]))):
                return None
            if spec.origin:
                return self._own(spec, parts[:depth])
        return None

    def _own(self, spec: ModuleSpec, parts: list[str]) -> tuple[str, str] | None:
        if not (spec.origin and spec.has_location and os.path.isfile(spec.origin)):
            return None
        path = os.path.realpath(spec.origin)
        if path.startswith(self._installed) or {"site-packages", "dist-packages"} & set(path.split(os.sep)):
            return None
        if in_scratch(path) or spec.name.partition(".")[0] == "thresher":  # a side file, or another name for ours
            return None
        if spec.submodule_search_locations is not None:
            return os.path.dirname(spec.origin), os.path.join(*parts)
        _, dot, suffix = os.path.basename(spec.origin).partition(".")
        return spec.origin, os.path.join(*parts) + dot + suffix


def _spec(name: str) -> ModuleSpec | None:
    """Runs none of the program's code: the packages above `name` are only ever folders."""
    try:
        return find_spec(name)
    except (ImportError, ValueError, AttributeError):
        return None


def _sources(path: str) -> list[str]:
    walked = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return [file for file in (path, *walked) if file.endswith(".py")]


def _imported_by(source: str) -> Iterator[str]:
    try:
        with open(source, "rb") as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
