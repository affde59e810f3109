"""Thresher: PySpark RDD programs, Hadoop Streaming and mrjob jobs on one fast engine, with no JVM."""

TYPE_CHECKING = False  # `typing` takes longer to import than this whole package should
if TYPE_CHECKING:
    from thresher._compat import install
    from thresher._mapreduce.job import Job
    from thresher._mapreduce.steps import Step
    from thresher._rdd.api.context import SparkContext
    from thresher._rdd.api.job_control import InheritableThread
    from thresher._rdd.api.rdd import RDD
    from thresher._rdd.values.accumulators import Accumulator, AccumulatorParam
    from thresher._rdd.values.broadcast import Broadcast
    from thresher._rdd.values.conf import SparkConf
    from thresher._rdd.values.statcounter import StatCounter
    from thresher._rdd.values.storage_level import StorageLevel
    from thresher._rdd.values.task_context import SparkFiles, TaskContext
    from thresher._records import ResultIterable
    from thresher._records.row import Row
    from thresher._sql.session import SparkSession

__version__ = "0.1.0"
__all__ = [
    "RDD",
    "Accumulator",
    "AccumulatorParam",
    "Broadcast",
    "InheritableThread",
    "Job",
    "ResultIterable",
    "Row",
    "SparkConf",
    "SparkContext",
    "SparkFiles",
    "SparkSession",
    "StatCounter",
    "Step",
    "StorageLevel",
    "TaskContext",
    "install",
]

# Each name is imported when it is first used, so that a command or a worker loads only what it needs.
_HOMES = {
    "Accumulator": "_rdd.values.accumulators",
    "AccumulatorParam": "_rdd.values.accumulators",
    "Broadcast": "_rdd.values.broadcast",
    "InheritableThread": "_rdd.api.job_control",
    "Job": "_mapreduce.job",
    "RDD": "_rdd.api.rdd",
    "ResultIterable": "_records",
    "Row": "_records.row",
    "SparkConf": "_rdd.values.conf",
    "SparkContext": "_rdd.api.context",
    "SparkFiles": "_rdd.values.task_context",
    "SparkSession": "_sql.session",
    "StatCounter": "_rdd.values.statcounter",
    "Step": "_mapreduce.steps",
    "StorageLevel": "_rdd.values.storage_level",
    "TaskContext": "_rdd.values.task_context",
    "install": "_compat",
}

if not TYPE_CHECKING:  # a type checker would take any name at all for valid

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
