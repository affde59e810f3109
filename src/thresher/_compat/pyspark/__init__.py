"""The modules of `pyspark`, `py4j` and `findspark`, made from a table of the names that each one holds."""

from __future__ import annotations

import importlib
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _from(module: str, *names: str, **renamed: str) -> dict[str, tuple[str, str]]:
    return {name: (module, ours) for name, ours in ({name: name for name in names} | renamed).items()}


_EXTRAS = f"{__name__}.extras"
_VERSION = _from("thresher._rdd.api.context", __version__="SPARK_VERSION")
_SERIALIZERS = _from(
    _EXTRAS,
    **dict.fromkeys(
        (
            *("AutoBatchedSerializer", "BatchedSerializer", "CPickleSerializer", "CloudPickleSerializer"),
            *("CompressedSerializer", "MarshalSerializer", "NoOpSerializer", "PickleSerializer", "Serializer"),
            "UTF8Deserializer",
        ),
        "Serializer",
    ),
)
_THREADS = _from("thresher._rdd.api.job_control", "InheritableThread", "inheritable_thread_target")
_HASH = _from("thresher._shuffle.partitioners", "portable_hash")

# Each of these is found as `pyspark.NAME`, and as `pyspark.core.NAME`.
_CORE = {
    "accumulators": _from(
        "thresher._rdd.values.accumulators", "Accumulator", "AccumulatorParam", "AddingAccumulatorParam"
    ),
    "broadcast": _from("thresher._rdd.values.broadcast", "Broadcast"),
    "conf": _from("thresher._rdd.values.conf", "SparkConf"),
    "context": _from("thresher", "SparkConf", "SparkContext"),
    "files": _from("thresher._rdd.values.task_context", "SparkFiles"),
    "rdd": _from("thresher._rdd.api.rdd", "RDD", PipelinedRDD="RDD")
    | _from("thresher._rdd.values.partitioner", "Partitioner")
    | _from("thresher._rdd.values.bounded_float", "BoundedFloat")
    | _HASH,
    "resultiterable": _from("thresher", "ResultIterable"),
    "serializers": _SERIALIZERS,
    "statcounter": _from("thresher", "StatCounter"),
    "status": _from("thresher._rdd.api.status", "SparkExecutorInfo", "SparkJobInfo", "SparkStageInfo", "StatusTracker"),
    "storagelevel": _from("thresher", "StorageLevel"),
    "taskcontext": _from("thresher", "TaskContext"),
    "util": _THREADS,
    "version": _VERSION,
}
_ROW = _from("thresher", "Row")
_SESSION = _from("thresher._rdd.api.session", "SparkSession")
_SQL_CONTEXT = _from("thresher._rdd.api.session", "SQLContext", HiveContext="SQLContext")
_ERRORS = _from(
    "thresher.errors",
    PySparkException="ThresherError",
    PythonException="JobFailed",
    AnalysisException="InputError",
    IllegalArgumentException="UsageError",
    UnsupportedOperationException="UsageError",
    CapturedException="ThresherError",
    SparkRuntimeException="JobFailed",
    UnknownException="JobFailed",
) | {
    f"PySpark{name}": ("pickle" if name == "PicklingError" else "builtins", name)
    for name in ("AttributeError", "KeyError", "PicklingError", "RuntimeError", "TypeError", "ValueError")
}

# Whatever Spark raises from its JVM reaches a script as one of these. No connection is made, so none fails.
_JVM_ERRORS = _from("thresher.errors", Py4JError="ThresherError", Py4JJavaError="ThresherError") | _from(
    _EXTRAS, "Py4JNetworkError", Py4JAuthenticationError="Py4JNetworkError"
)

_MODULES: dict[str, dict[str, tuple[str, str]]] = {
    "pyspark": {name: home for names in _CORE.values() for name, home in names.items() if name != "portable_hash"}
    | _ROW
    | _SQL_CONTEXT,
    "pyspark.cloudpickle": _from("cloudpickle", "CloudPickler", "dump", "dumps", "load", "loads"),
    "pyspark.core": {},
    **{f"{package}.{name}": names for name, names in _CORE.items() for package in ("pyspark", "pyspark.core")},
    "pyspark.errors": _ERRORS,
    "pyspark.errors.exceptions": {},
    "pyspark.errors.exceptions.base": _ERRORS,
    "pyspark.errors.exceptions.captured": _ERRORS,
    "pyspark.sql": _ROW | _SESSION | _SQL_CONTEXT,
    "pyspark.sql.context": _SQL_CONTEXT,
    "pyspark.sql.session": _SESSION,
    "pyspark.sql.types": _ROW,
    "pyspark.sql.utils": _ERRORS,
    "py4j": {},
    "py4j.java_gateway": _JVM_ERRORS,
    "py4j.protocol": _JVM_ERRORS,
    "findspark": _from(_EXTRAS, "add_jars", "add_packages", "find", "init"),
}

# Scripts often import more than they use. So any name under these imports, and is refused when it is used.
_REFUSED = (
    *("pyspark.ml", "pyspark.mllib", "pyspark.pandas", "pyspark.profiler", "pyspark.resource", "pyspark.sql"),
    *("pyspark.streaming", "py4j.java_collections", "py4j.java_gateway"),
)
_REFUSED_IN_PYSPARK = ("BarrierTaskContext", "BarrierTaskInfo", "BasicProfiler", "Profiler", "RDDBarrier")
# So that these are refused by name after `import *` too.
_REFUSED_EXPORTS = {
    "pyspark.sql": ("Column", "DataFrame", "Window"),
    "pyspark.sql.functions": ("avg", "col", "count", "desc", "explode", "expr", "lit", "split", "udf", "when"),
    "pyspark.sql.types": (
        *("ArrayType", "BooleanType", "DateType", "DoubleType", "FloatType", "IntegerType", "LongType", "MapType"),
        *("StringType", "StructField", "StructType", "TimestampType"),
    ),
}


def _is_refused(name: str) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in _REFUSED)


def _look_up(module: str, name: str) -> Any:
    if home := _MODULES.get(module, {}).get(name):
        return getattr(importlib.import_module(home[0]), home[1])
    path = f"{module}.{name}"
    if path in _MODULES or path in _REFUSED:
        return importlib.import_module(path)
    if not name.startswith("_") and (_is_refused(module) or (module == "pyspark" and name in _REFUSED_IN_PYSPARK)):
        return importlib.import_module(_EXTRAS).refused_class(path)
    raise AttributeError(f"Thresher's {module} has no {name!r}")


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = [*_MODULES.get(module.__name__, ()), *_REFUSED_EXPORTS.get(module.__name__, ())]
        vars(module).update(__all__=names, __dir__=names.copy, __getattr__=partial(_look_up, module.__name__))


def find_spec(name: str) -> ModuleSpec | None:
    if name in _MODULES or _is_refused(name):
        return ModuleSpec(name, _Loader(), is_package=True)  # type: ignore[arg-type]
    return None
