"""Other tools' import names. Once installed they lead here, even when the real packages are installed."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from thresher.errors import UsageError

_STUBS = os.path.join(os.path.dirname(__file__), "stubs")
_SPARK_PACKAGES = ("pyspark", "py4j", "findspark")


class _MrjobLoader:
    """Makes `mrjob.x` a second name for `thresher._compat.mrjob.x`, so that each class exists once."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"{__name__}.{module.__name__}")


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package in _SPARK_PACKAGES:
            from thresher._compat import pyspark

            return pyspark.find_spec(name)
        if package == "mrjob" and (ours := importlib.util.find_spec(f"{__name__}.{name}")):
            is_package = ours.submodule_search_locations is not None
            return ModuleSpec(name, _MrjobLoader(), is_package=is_package)  # type: ignore[arg-type]
        return None


def install() -> None:
    """Makes `pyspark` and `mrjob` mean Thresher in this process and its workers, as `thresher submit` does.

    Call it before anything imports them: in a notebook's first cell, say, or at the top of `conftest.py`.
    """
    if _Finder in sys.meta_path:
        return
    for name in "pyspark", "mrjob":
        if path := getattr(sys.modules.get(name), "__file__", None):
            raise UsageError(
                f"thresher.install() comes too late: the real {name} was imported from {os.path.dirname(path)}; "
                "call it before that import (in a notebook, restart the kernel), or start under `thresher submit`"
            )
    from thresher._task.nodes import worker_setups

    _take_names()
    worker_setups.append(_take_names)


def _take_names() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if _STUBS not in sys.path:
        sys.path.insert(1, _STUBS)


def replace_stub(name: str) -> None:
    del sys.modules[name]
    install()
    importlib.import_module(name)
