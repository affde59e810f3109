"""The modules of `pyspark`, `py4j` and `findspark`, made from a table of the names that each one holds."""

from __future__ import annotations

import importlib
import importlib.util
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from thresher._compat.pyspark import client


def _from(module: str, *names: str, **renamed: str) -> dict[str, tuple[str, str]]:
    return {name: (module, ours) for name, ours in ({name: name for name in names} | renamed).items()}


_EXTRAS = f"{__name__}.extras"
_SCHEMAS = "thresher._sql.tasks.schemas"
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
    "profiler": _from("thresher._rdd.values.profiler", "BasicProfiler", "ProfilerCollector"),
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
_SESSION = _from("thresher._sql.session", "SparkSession")
_SQL_CONTEXT = _from("thresher._sql.session", "SQLContext", HiveContext="SQLContext")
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
    "py4j.java_gateway": _JVM_ERRORS | _from("thresher._rdd.api.jvm", "java_import"),
    "py4j.protocol": _JVM_ERRORS | _from("builtins", smart_decode="str"),
    "findspark": _from(_EXTRAS, "add_jars", "add_packages", "find", "init"),
}

# Scripts often import more than they use. So any name under these imports, and is refused when it is used.
_REFUSED = (
    *("pyspark.ml", "pyspark.mllib", "pyspark.pandas", "pyspark.profiler", "pyspark.resource", "pyspark.sql"),
    *("pyspark.streaming", "py4j.java_collections", "py4j.java_gateway"),
)
_REFUSED_IN_PYSPARK = ("BarrierTaskContext", "BarrierTaskInfo", "Profiler", "RDDBarrier")
# So that these are refused by name after `import *` too.
_REFUSED_EXPORTS = {
    "pyspark.sql": ("Column", "DataFrame", "Window"),
    "pyspark.sql.functions": ("avg", "col", "count", "desc", "explode", "expr", "lit", "split", "udf", "when"),
    "pyspark.sql.types": (
        *("ArrayType", "BooleanType", "DateType", "DoubleType", "FloatType", "IntegerType", "LongType", "MapType"),
        *("StringType", "StructField", "StructType", "TimestampType"),
    ),
}


# With the client loaded, these stay as they are.
_NEVER_THE_CLIENTS = ("findspark", "py4j", "pyspark.ml", "pyspark.mllib", "pyspark.pandas", "pyspark.streaming")
_FOR_LABELED_POINTS = ("pyspark.mllib.common", "pyspark.mllib.regression", "pyspark.mllib.util")
# What else of ours takes the place of the client's.
_IN_CLIENT = {
    "pyspark.errors.exceptions.connect": _from("thresher.errors", SparkConnectException="ThresherError"),
    "pyspark.sql.types": _from("thresher._records.row", _create_row="named_row"),
}


def _is_refused(name: str) -> bool:
    return _is_in(name, _REFUSED)


def _is_in(name: str, packages: tuple[str, ...]) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def _ours(module: str, name: str) -> Any:
    home, own_name = (_MODULES.get(module, {}) | _IN_CLIENT.get(module, {}))[name]
    return getattr(importlib.import_module(home), own_name)


def _client_module(name: str) -> ModuleType | None:
    if client.problem():
        return None
    client.load()
    return importlib.import_module(name)


def _look_up(table: ModuleType, name: str) -> Any:
    module = table.__name__
    path = f"{module}.{name}"
    if name in _MODULES.get(module, {}):
        return _ours(module, name)
    if path in _MODULES or path in _REFUSED or path in _REFUSED_EXPORTS:
        return importlib.import_module(path)
    is_clients = _is_in(path, client.CLIENTS_OWN) or (client.loaded and not _is_in(path, _NEVER_THE_CLIENTS))
    is_clients |= module in ("pyspark", "pyspark.errors", "pyspark.util") and name not in _REFUSED_IN_PYSPARK
    if is_clients and (name == "__all__" or not name.startswith("__")) and module != "py4j":
        if name == "__all__" and not _is_in(module, client.CLIENTS_OWN):
            return _exports(module)
        if (real := _client_module(module)) and real is not table:
            if name == "__all__":
                return getattr(real, name, [each for each in vars(real) if each[0] != "_"])
            return getattr(real, name) if hasattr(real, name) or not hasattr(real, "__path__") else _submodule(path)
        if real and _is_in(path, client.CLIENTS_OWN):
            return importlib.import_module(path)
    if name == "__all__":
        return _exports(module)
    if not name.startswith("_") and (_is_refused(module) or (module == "pyspark" and name in _REFUSED_IN_PYSPARK)):
        return importlib.import_module(_EXTRAS).refused_class(path)
    raise AttributeError(f"Thresher's {module} has no {name!r}")


def _submodule(path: str) -> ModuleType:
    if not importlib.util.find_spec(path):
        raise AttributeError(f"there is no {path}")
    return importlib.import_module(path)


def _exports(module: str) -> list[str]:
    return [*_MODULES.get(module, ()), *_REFUSED_EXPORTS.get(module, ())]


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__dir__=partial(_exports, module.__name__), __getattr__=partial(_look_up, module))


def _put_ours_in(module: ModuleType) -> None:
    """Called on each module of the client, once it has run."""
    name = module.__name__
    table = _MODULES.get(name, {}) | _IN_CLIENT.get(name, {})
    # The client has real serializers, errors with their arguments, and its own version.
    stand_ins = (_EXTRAS, "builtins", "pickle", "cloudpickle")
    ours = {key: partial(_ours, name, key) for key, (home, _) in table.items() if home not in stand_ins}
    ours.pop("__version__", None)
    if name in ("pyspark.errors.exceptions.base", "pyspark.errors.exceptions.connect"):
        ours.pop("PySparkException", None)
        for key, error in ours.items():  # what catches our errors then catches the client's too
            if key in vars(module):
                vars(module)[key].__bases__ += (error(),)
        return
    shown = {key: get for key, get in ours.items() if table[key][0] in ("thresher.errors", "thresher._sql.session")}
    vars(module).update((key, get()) for key, get in ours.items() if key not in shown)
    if shown:
        client.show_to_programs(module, shown)
    if name == "pyspark":
        module.__all__ = list(dict.fromkeys([*_exports(name), "since"]))  # type: ignore[attr-defined]
    elif name == "pyspark.util":
        vars(module)["_is_remote_only"] = True  # it would look for pyspark.core, and find ours
    elif name == "pyspark.sql.types":  # the client's would need a connection to Sail
        vars(module)["_parse_datatype_string"] = lambda text: importlib.import_module(_SCHEMAS).parse_type(text)
    elif name == "pyspark.sql.connect.utils":
        # It would end a program that is run by `python -c`, and `client.problem` has made the checks that matter.
        vars(module)["check_dependencies"] = lambda *args: None
    elif name == "pyspark.mllib.regression":
        refused = importlib.import_module(_EXTRAS).refused_class
        vars(module).update((key, refused(f"{name}.{key}")) for key in module.__all__ if key != "LabeledPoint")


def find_spec(name: str) -> ModuleSpec | None:
    wanted = _is_in(name, (*client.CLIENTS_OWN, *_FOR_LABELED_POINTS)) or not _is_in(name, _NEVER_THE_CLIENTS)
    if client.loaded and wanted and (spec := client.find_spec(name, _put_ours_in)):
        return spec
    if name in _MODULES or (_is_refused(name) and not (client.loaded and _is_in(name, client.CLIENTS_OWN))):
        return ModuleSpec(name, _Loader(), is_package=True)  # type: ignore[arg-type]
    return None
