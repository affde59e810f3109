"""Names that scripts import, and that have nothing to do here or are refused."""

from __future__ import annotations

import os
from typing import Any, NoReturn

import thresher
from thresher._compat.pyspark import client
from thresher._compat.pyspark.client import CLIENTS_OWN
from thresher._rdd.api.refusals import NO_JVM, refusal
from thresher.errors import ThresherError

_ADVICE = {
    "pyspark.ml": "MLlib runs in the JVM. Use NumPy or scikit-learn, inside mapPartitions or on what you collect",
    "pyspark.streaming": "Thresher runs batch jobs. Run one for each new batch of files",
    "pyspark.pandas": "use a DataFrame of pyspark.sql, or toPandas",
    "pyspark.resource": "every task gets one core. Set its memory with --memory",
    "pyspark.Barrier": "tasks are scheduled one by one, never as a gang. Use mapPartitions and TaskContext",
    "pyspark.RDDBarrier": "tasks are scheduled one by one, never as a gang. Use mapPartitions",
    "pyspark": "spark.python.profile runs tasks under cProfile, and a BasicProfiler may change how that is shown",
    "py4j": NO_JVM,
}


class _Refused(type):
    """Its classes can be imported, subclassed and named in annotations, but not called or looked into."""

    _path: str

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise _refusal(cls._path)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return refused_class(f"{cls._path}.{name}")


def _refusal(path: str) -> Exception:
    if path.startswith(CLIENTS_OWN):
        return refusal(path, client.problem() or "PySpark's client has no such name")
    return refusal(path, next(advice for prefix, advice in _ADVICE.items() if path.startswith(prefix)))


def refused_class(path: str) -> type:
    return _Refused(path.rpartition(".")[2], (), {"_path": path})


class Py4JNetworkError(ThresherError):
    """Never raised. Scripts name it in `except` clauses, which need a real exception class."""


class Serializer:
    """Stands for each of PySpark's serializers. A context accepts one, and stores records in its own way."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass


def find() -> str:
    """findspark's answer to where Spark is."""
    return os.path.dirname(thresher.__file__)


def init(*args: object, **kwargs: object) -> None:
    """findspark's way to make `pyspark` importable, which it already is."""


add_jars = add_packages = init
