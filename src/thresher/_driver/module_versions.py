"""Following the program's own modules as it imports and reloads them, so that tasks run the code that it does.

Python keeps no source. So a module's file is read when a driver starts, or at the next job after an import or reload.
"""

import itertools
import pickle
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from thresher._backends.machine import in_scratch
from thresher._task import modules
from thresher._task.nodes import Shared


class _Read(NamedTuple):
    """A module, when its file was read."""

    spec: Any  # a reload replaces it
    path: str
    code: list[object]  # IPython's autoreload replaces only this
    stamp: tuple[int, ...] | None
    source: bytes
    number: int


# Shared by drivers, which may come and go between an import and an edit.
_read: dict[str, _Read] = {}
_readings: Counter[str] = Counter()
_others: set[str] = set()
_lock = threading.Lock()


class ModuleVersions:
    """Any thread may use it."""

    def __init__(self, share: Callable[[bytes], Shared]) -> None:
        self._share = share
        self._versions: dict[str, modules.Version] = {}
        self._shared: list[Shared] = []  # a job that is still running may want an earlier one
        self._sequence = itertools.count()
        self._setup: list[bytes] = []
        with _lock:
            _refresh()

    def setups(self) -> list[bytes]:
        """What brings a worker up to date, pickled; nothing if the program has no modules."""
        with _lock:
            _refresh()
            known = {name: version for name, version in self._versions.items() if name in _read}
            if new := {n: read for n, read in _read.items() if n not in known or known[n].number != read.number}:
                self._shared.append(shared := self._share(pickle.dumps({name: new[name].source for name in new})))
                for name, (spec, path, _, stamp, _, number) in new.items():
                    is_package = spec.submodule_search_locations is not None
                    # Cached bytecode is checked only by the second, so it may hide a quick edit.
                    known[name] = modules.Version(number, path, is_package, None if number else stamp, shared)
            if known != self._versions:
                self._versions = known
                self._setup = [cloudpickle.dumps(partial(modules.use, next(self._sequence), known))]
            return self._setup


def _refresh() -> None:
    loaded = sys.modules.copy()
    patches = "IPython.extensions.autoreload" in loaded
    for name in _read.keys() - loaded.keys():
        del _read[name]
    for name in loaded.keys() - _others:
        module, last = loaded[name], _read.get(name)
        if last and getattr(module, "__spec__", None) is last.spec:
            if not patches or modules.stamp_of(last.path) == last.stamp or _is_same(last.code, module):
                continue
        elif not (path := modules.own_source(module)) or module.__spec__.name != name or in_scratch(path):  # type: ignore[union-attr]
            _others.add(name)
            continue
        spec: Any = module.__spec__
        try:
            with open(spec.origin, "rb") as file:
                stamp, source = modules.stamp_of(spec.origin), file.read()
        except OSError:  # it is in a zip file, say
            _others.add(name)
        else:
            _read[name] = _Read(spec, spec.origin, list(_code_of(module)), stamp, source, _readings[name])
            _readings[name] += 1


def _is_same(code: list[object], module: ModuleType) -> bool:
    return list(map(id, code)) == list(map(id, _code_of(module)))


def _code_of(module: ModuleType) -> Iterator[object]:
    """The module's functions and methods, and their code."""
    members = list(vars(module).values())
    members += [each for cls in members if issubclass(type(cls), type) for each in vars(cls).values()]
    for member in members:
        wrapped = getattr(member, "__func__", None) if type(member) in (staticmethod, classmethod) else None
        for function in (member.fget, member.fset) if type(member) is property else (wrapped or member,):
            if type(function) is FunctionType:
                yield function.__code__
            elif callable(function) and not issubclass(type(function), type):  # a decorated one
                yield function
