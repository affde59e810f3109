"""`SparkContext`: its life, its settings, and what it shares with its workers."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from thresher._callers import call_site
from thresher._monitor import start_driver, ui_url
from thresher._plan import runtime
from thresher._rdd.api.inputs import Inputs
from thresher._rdd.api.job_control import JobControl
from thresher._rdd.api.refusals import NO_JVM
from thresher._rdd.values.conf import SparkConf, system_properties
from thresher._rdd.values.task_context import SparkFiles
from thresher._settings import EXECUTOR_ENV, Settings
from thresher._task.nodes import split_side_name
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._rdd.values.accumulators import Accumulator, AccumulatorParam
    from thresher._rdd.values.broadcast import Broadcast
    from thresher._rdd.values.profiler import ProfilerCollector

T = TypeVar("T")

# The release of PySpark whose behaviour is matched. Scripts test it to choose which calls to make.
SPARK_VERSION = "4.3.0"

_LOG_LEVELS = ("ALL", "DEBUG", "ERROR", "FATAL", "INFO", "OFF", "TRACE", "WARN")
_lock = threading.RLock()


class SparkContext(Inputs):
    """Starts workers, and makes RDDs that run on them. A process has one at a time.

    `master` and `appName` override `conf`. `environment` is for the workers. `batchSize` affects only where
    `parallelize` cuts, and `serializer` nothing at all: records are stored as columns, or else pickled.
    """

    PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")
    _log_level = ""
    profiler_collector: ProfilerCollector | None = None

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: Iterable[str] | None = None,
        environment: Mapping[str, object] | None = None,
        batchSize: int = 0,
        serializer: object = None,
        conf: SparkConf | None = None,
        gateway: None = None,
        jsc: None = None,
        profiler_cls: object = None,
        udf_profiler_cls: object = None,
        memory_profiler_cls: object = None,
    ) -> None:
        if runtime.current is not None:
            raise RuntimeError("a task cannot make a SparkContext: it exists only on the driver")
        if gateway is not None or jsc is not None:
            raise UsageError(f"SparkContext's gateway and jsc are not supported: {NO_JVM}")
        if master is not None and not isinstance(master, str):
            raise TypeError(f"master must be a string, not {type(master).__name__}; pass a SparkConf as conf=")
        named = {"spark.master": master, "spark.app.name": appName, "spark.home": sparkHome}
        wanted = SparkConf().setAll(conf.getAll() if conf else ()).setAll(item for item in named.items() if item[1])
        wanted.setAll((EXECUTOR_ENV + name, value) for name, value in (environment or {}).items())
        settings = Settings.for_program(dict(wanted.getAll()))
        self._configured_parallelism = settings.parallelism
        self._largest_batch = batchSize if batchSize > 0 else 1024
        self._site = call_site()
        self._start_time = int(time.time() * 1000)
        self._files: dict[str, None] = {}
        self._archives: dict[str, None] = {}
        self._checkpoint_dir: str | None = None

        self.master, self.appName, self.sparkHome = settings.master, settings.app_name, wanted.get("spark.home")
        self.environment = settings.executor_env | {"PYTHONHASHSEED": "0"}
        self.serializer = serializer
        self.pythonExec, self.pythonVer = sys.executable, "{}.{}".format(*sys.version_info)

        with _lock:
            if other := self._active_spark_context:
                raise UsageError(
                    f"Cannot run multiple SparkContexts at once; {other!r}, made at {other._site}, is still running. "
                    "Stop it first, or use SparkContext.getOrCreate()"
                )
            super().__init__(start_driver(settings))
            self._conf = SparkConf(loadDefaults=False).setAll(settings.values.items())
            self._conf.setMaster(self.master).setAppName(self.appName).set("spark.app.id", self.applicationId)
            JobControl._active_spark_context = self
            SparkFiles._on_driver = self._driver.files_dir
        try:
            self._add_configured_files(pyFiles or ())
            if settings.python_profile:
                from thresher._rdd.values.profiler import ProfilerCollector

                self.profiler_collector = ProfilerCollector(self, profiler_cls, settings.python_profile_folder)
                self._driver.scope_for = self.profiler_collector.scope_for
        except BaseException:
            self.stop()
            raise

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        """The running context, or else a new one with `conf`."""
        with _lock:
            return cls._active_spark_context or cls(conf=conf)

    def stop(self) -> None:
        """Cancels running jobs, ends the workers and deletes scratch space. The end of the program does so too."""
        with _lock:
            self._stopped = True
            self._driver.stop()
            if self._active_spark_context is self:
                JobControl._active_spark_context = SparkFiles._on_driver = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def __reduce__(self) -> NoReturn:
        raise pickle.PicklingError(
            "a function or a broadcast refers to the SparkContext, which exists only on the driver. "
            "If it is a method that uses `self`, copy the attributes that it needs into local variables"
        )

    # Facts and settings

    @property
    def version(self) -> str:
        """The release of PySpark that is matched. Thresher's own is `thresher.__version__`."""
        return SPARK_VERSION

    @property
    def applicationId(self) -> str:
        """The name of this context in `thresher history` and the monitor."""
        return self._driver.app_id

    @property
    def uiWebUrl(self) -> str | None:
        """A link to the current job in the web monitor, which starts when first asked for. None if it is turned off."""
        return ui_url(self._driver)

    @property
    def startTime(self) -> int:
        """When the context was made, in milliseconds since 1970."""
        return self._start_time

    @property
    def resources(self) -> dict[str, Any]:
        """Always empty: GPUs are not handed out."""
        return {}

    def sparkUser(self) -> str:
        """The name of the user who runs the program."""
        import getpass

        return os.environ.get("SPARK_USER") or getpass.getuser()

    def getConf(self) -> SparkConf:
        """A copy of the settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    def setLogLevel(self, logLevel: str) -> None:
        """For the log4j loggers that the program gets from `_jvm`. Thresher itself logs nothing."""
        if logLevel.upper() not in _LOG_LEVELS:
            raise UsageError(f"there is no log level {logLevel}; there are {', '.join(_LOG_LEVELS)}")
        self._log_level = logLevel
        if "_jvm" in vars(self):
            _set_level(self._jvm, logLevel)

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """A `spark.*` or `thresher.*` property becomes a setting of the contexts made later."""
        system_properties[key] = value

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        """What `setSystemProperty` set."""
        return system_properties.get(key)

    def show_profiles(self) -> None:
        """With `spark.python.profile`, prints the profiles that have not been shown yet."""
        if collector := self._profiles():
            collector.show_profiles()

    def dump_profiles(self, path: str | os.PathLike[str]) -> None:
        """Saves each as `rdd_ID.pstats` in a folder, and forgets them."""
        if collector := self._profiles():
            collector.dump_profiles(path)

    def _profiles(self) -> ProfilerCollector | None:
        if not self.profiler_collector:
            self._driver.warn("profiles", "there are no profiles, as spark.python.profile is not true")
        return self.profiler_collector

    # Shared variables

    def broadcast(self, value: T) -> Broadcast[T]:
        """A read-only copy of the value, which each worker loads once."""
        from thresher._rdd.values.broadcast import Broadcast

        self._check_running()
        return Broadcast(self, value)

    def accumulator(self, value: T, accum_param: AccumulatorParam[T] | None = None) -> Accumulator[T]:
        """A total that tasks add to. Anything but an int, a float or a complex number needs an `accum_param`."""
        from thresher._rdd.values import accumulators

        self._driver.on_accumulators = accumulators.apply_updates
        return accumulators.create(value, accum_param)

    # Files

    def addFile(self, path: str | os.PathLike[str], recursive: bool = False) -> None:
        """Copies a file, or with `recursive` a folder, to every node, where `SparkFiles.get` finds it."""
        self._files[self._add(path, recursive=recursive)] = None

    def addPyFile(self, path: str | os.PathLike[str]) -> None:
        """Lets the driver and all later tasks import a .py file, or what a .zip, .egg or .whl holds."""
        self._files[self._add(path, importable=True)] = None

    def addArchive(self, path: str | os.PathLike[str]) -> None:
        """Unpacks a zip or tar archive on every node, in a folder of its own name, or of NAME in `PATH#NAME`."""
        self._archives[self._add(path, unpack=True)] = None

    @property
    def listFiles(self) -> list[str]:
        """The URIs of the files that have been added."""
        return list(self._files)

    @property
    def listArchives(self) -> list[str]:
        """The URIs of the archives that have been added."""
        return list(self._archives)

    def _add(self, path: str | os.PathLike[str], recursive: bool = True, **how: bool) -> str:
        from urllib.parse import quote

        from thresher._storage import is_local, locate, redact

        self._check_running()
        source, name = split_side_name(path)
        if os.path.isdir(source := locate(source)) and not recursive:
            raise UsageError(f"{source} is a folder; add it with recursive=True")
        self._driver.add_file(source, name, **how)
        return f"file:{quote(source)}" if is_local(source) else redact(source)

    def _add_configured_files(self, modules: Iterable[str]) -> None:
        def listed(setting: str) -> Iterable[str]:
            return filter(None, map(str.strip, self._conf.get(setting, "").split(",")))

        for path in listed("spark.files"):
            self.addFile(path, recursive=True)
        for path in listed("spark.archives"):
            self.addArchive(path)
        for path in (*listed("spark.submit.pyFiles"), *modules):
            self.addPyFile(path)
        if folder := self._conf.get("spark.checkpoint.dir"):
            self.setCheckpointDir(folder)

    def setCheckpointDir(self, dirName: str | os.PathLike[str]) -> None:
        """Has `RDD.checkpoint` write under this path or URL, in a folder named after the context."""
        from thresher._storage import locate

        self._checkpoint_dir = f"{locate(self._store.qualify(dirName))}/{self.applicationId}"

    def getCheckpointDir(self) -> str | None:
        """The URI of this context's folder of checkpoints."""
        folder = self._checkpoint_dir
        return f"file:{folder}" if folder and folder.startswith("/") else folder

    # The few Java objects that programs commonly use

    @cached_property
    def _jvm(self) -> Any:
        from thresher._rdd.api.jvm import jvm_view

        view = jvm_view(self)
        if self._log_level:
            _set_level(view, self._log_level)
        return view

    @cached_property
    def _jsc(self) -> Any:
        from thresher._rdd.api.jvm import JavaSparkContext

        return JavaSparkContext(self)

    @property
    def _gateway(self) -> Any:
        from thresher._rdd.api.jvm import Gateway

        return Gateway(jvm=self._jvm)


def _set_level(jvm: Any, level: str) -> None:
    log4j = jvm.org.apache.log4j
    log4j.LogManager.getRootLogger().setLevel(log4j.Level.toLevel(level))
