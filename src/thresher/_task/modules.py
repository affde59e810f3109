"""Importing the program's own modules as the driver has them, whatever has happened to their files since."""

import linecache
import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import NamedTuple

from thresher._callers import is_installed
from thresher._task.nodes import Shared


class Version(NamedTuple):
    """One module, as the driver imported it."""

    number: int  # rises with each reload
    path: str
    is_package: bool
    stamp: tuple[int, ...] | None  # its file's; None if that, or its cached bytecode, cannot be trusted
    sources: Shared  # a pickled dict, by name


def stamp_of(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


# Rises whenever the modules are dropped. Objects kept from before then belong to classes that are gone.
generation = 0

_versions: Mapping[str, Version] = {}
_sequence = -1
_sources: dict[str, dict[str, bytes]] = {}


def use(sequence: int, versions: Mapping[str, Version]) -> None:
    """A worker's setup. If it holds a module of another version, it drops all the program's, as they refer to it."""
    global _versions, _sequence, generation
    if sequence < _sequence:
        return
    before, after = ({(name, each.number) for name, each in given.items()} for given in (_versions, versions))
    changed = (name for name, _ in before ^ after)
    if not sys.modules.keys().isdisjoint(changed):
        for name, module in list(sys.modules.items()):
            if name in versions or own_source(module):
                del sys.modules[name]
        generation += 1
        linecache.clearcache()
    _versions, _sequence = versions, sequence
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
        sys.meta_path.append(_ParentFinder)


def own_source(module: object) -> str | None:
    """The file of a module that is written in Python and not installed. It runs none of the module's code."""
    spec = object.__getattribute__(module, "__dict__").get("__spec__") if isinstance(module, ModuleType) else None
    path = getattr(spec, "origin", None)
    return path if isinstance(path, str) and path.endswith(".py") and not is_installed(path) else None


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not (version := _versions.get(name)):
            return None
        found = PathFinder.find_spec(name, path)
        if found and version.stamp and found.origin and stamp_of(found.origin) == version.stamp:
            return found
        here = found.origin if found and found.origin else version.path
        spec = ModuleSpec(name, _Loader(name, here), origin=here)
        spec.has_location = True
        spec.submodule_search_locations = [os.path.dirname(here)] if version.is_package else None
        return spec


class _ParentFinder:
    """A package above one of the modules may be no more than a name, as under pytest's `--import-mode=importlib`."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        return ModuleSpec(name, None, is_package=True) if any(own.startswith(f"{name}.") for own in _versions) else None


class _Loader(SourceFileLoader):
    def get_code(self, name: str) -> CodeType:
        version = _versions[self.name]
        if version.sources.name not in _sources:
            _sources[version.sources.name] = pickle.loads(version.sources.read())
        # Under the driver's path, as a node's copy of the file may have other lines.
        return compile(_sources[version.sources.name][self.name], version.path, "exec", dont_inherit=True)
