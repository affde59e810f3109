"""Other tools' import names. Under `thresher submit` they lead here, even when the real packages are installed."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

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
    """Makes `pyspark`, `py4j`, `findspark` and `mrjob` mean Thresher in this process."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
