"""`SparkSession`, as far as RDD programs use it: to get a context, and to read lines of text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from thresher._rdd.api.context import SPARK_VERSION, SparkContext
from thresher._rdd.api.narrow import ROWS
from thresher._rdd.api.refusals import NO_DATAFRAMES, NO_JVM, refusal, refused_method
from thresher._rdd.values.conf import SparkConf
from thresher._settings import Settings

if TYPE_CHECKING:
    from thresher._rdd.api.rdd import RDD
    from thresher._records.row import Row
    from thresher._storage.listing import Paths


class _Partial:
    """A class of PySpark's of which only a part is here. The rest is refused by name."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise refusal(f"{type(self).__name__}.{name}", NO_JVM if name.startswith("_j") else NO_DATAFRAMES)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Builder:
    """Gathers settings. Each method but the last returns the builder, so that calls chain."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def config(
        self,
        key: str | None = None,
        value: object = None,
        conf: SparkConf | None = None,
        *,
        map: Mapping[str, object] | None = None,
    ) -> Self:
        """Takes one setting, or all of a SparkConf or a dict."""
        pairs = conf.getAll() if conf else map.items() if map is not None else [(str(key), value)]
        self._values.update((name, _text(given)) for name, given in pairs if given is not None)
        return self

    def master(self, master: str) -> Self:
        """Where to run: `local[N]` or `ray`, say. The `--master` flag overrides it."""
        return self.config("spark.master", master)

    def appName(self, name: str) -> Self:
        """The name shown in the monitor and the history."""
        return self.config("spark.app.name", name)

    def enableHiveSupport(self) -> Self:
        """Does nothing. Scripts often ask for it and never use it."""
        return self

    def getOrCreate(self) -> SparkSession:
        """A session on the running context, or else on a new one with these settings."""
        session = SparkSession.getActiveSession()
        session = session or SparkSession(SparkContext.getOrCreate(SparkConf().setAll(self._values.items())))
        session.conf._values.update(self._values)
        return session

    remote = refused_method(
        "SparkSession.builder.remote", "Spark Connect has no RDDs. For a cluster, use master('ray')"
    )


class _FreshBuilder:
    def __get__(self, instance: object, owner: type) -> Builder:
        return Builder()


class RuntimeConfig:
    """A session's settings. Those set here are remembered, but the running context does not see them."""

    def __init__(self, conf: SparkConf) -> None:
        self._values = dict(conf.getAll())

    def set(self, key: str, value: object) -> None:
        self._values[key] = _text(value)

    def get(self, key: str, default: str | None = None) -> str | None:
        return self._values.get(key, default)

    def unset(self, key: str) -> None:
        self._values.pop(key, None)


class SparkSession(_Partial):
    """The usual way to a `SparkContext`. It has no DataFrames and no SQL.

    >>> SparkSession.builder.getOrCreate().sparkContext is sc
    True
    """

    Builder = Builder
    builder = _FreshBuilder()
    version = SPARK_VERSION
    _latest: ClassVar[SparkSession | None] = None

    def __init__(self, sparkContext: SparkContext) -> None:
        self.sparkContext = self._sc = sparkContext
        self.conf = RuntimeConfig(sparkContext._conf)
        SparkSession._latest = self

    @classmethod
    def getActiveSession(cls) -> SparkSession | None:
        """The latest session, if its context is running."""
        return None if cls._latest is None or cls._latest.sparkContext._stopped else cls._latest

    @classmethod
    def active(cls) -> SparkSession:
        """`getActiveSession`, which raises if there is none."""
        if (session := cls.getActiveSession()) is None:
            raise RuntimeError("there is no active SparkSession; make one with SparkSession.builder.getOrCreate()")
        return session

    @property
    def read(self) -> DataFrameReader:
        """For `read.text(path).rdd`."""
        return DataFrameReader(self.sparkContext, self.conf)

    def stop(self) -> None:
        """Stops the context."""
        self.sparkContext.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class SQLContext(_Partial):
    """The older way to `read.text`."""

    def __init__(self, sparkContext: SparkContext, sparkSession: SparkSession | None = None) -> None:
        self.sparkSession = sparkSession or SparkSession(sparkContext)

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> Self:
        return cls(sc, SparkSession.getActiveSession())

    @property
    def read(self) -> DataFrameReader:
        return self.sparkSession.read


class DataFrameReader(_Partial):
    def __init__(self, context: SparkContext, conf: RuntimeConfig) -> None:
        self._context, self._conf = context, conf
        self._format = "parquet"
        self._options: dict[str, str] = {}

    def format(self, source: str) -> Self:
        self._format = source
        return self

    def option(self, key: str, value: object) -> Self:
        return self.options(**{key: value})

    def options(self, **options: object) -> Self:
        self._options.update((key.lower(), _text(value)) for key, value in options.items() if value is not None)
        return self

    def load(self, path: Paths, format: str | None = None, **options: object) -> DataFrame:
        if (format := format or self._format).lower() != "text":
            raise refusal(f"DataFrameReader.load of {format}", NO_DATAFRAMES)
        return self.options(**options).text(path)

    def text(self, paths: Paths, wholetext: bool | None = None, lineSep: str | None = None, **more: Any) -> DataFrame:
        """A row with the field `value` for each line, or with `wholetext` for each file."""
        from thresher._formats import binary, text
        from thresher._rdd.tasks.line_rows import AsRows
        from thresher._storage import SPARK

        options = self.options(wholetext=wholetext, lineSep=lineSep, **more)._options.copy()
        whole, recursive = (options.pop(name, "").lower() == "true" for name in ("wholetext", "recursivefilelookup"))
        delimiter = options.pop("linesep", "").encode()
        settings = self._settings(options)
        for name in options:
            raise refusal(f"the option {name} of DataFrameReader.text", "use sc.textFile, which takes globs")
        sc = self._context
        paths = sc._store.qualify_all(paths)
        dialect = SPARK._replace(subfolders="read" if recursive else "refuse", takes_line_properties=False)
        if whole:
            source = binary.whole_files(paths, settings, min_partitions=sc.defaultParallelism, dialect=dialect)
            lines = sc._rdd(source).values()
        else:
            dialect = dialect._replace(delimiter=delimiter or None)
            cut = text.packed(settings, sc.defaultParallelism, dialect)
            source = text.text_source(paths, settings, dialect=dialect, cut=cut, name="read.text")
            lines = sc._rdd(source)
        lines.getNumPartitions()  # as in Spark, a missing input is reported at once
        return DataFrame(lines._then(ROWS, AsRows()))

    def _settings(self, options: dict[str, str]) -> Settings:
        """The context's, with Spark SQL's twin in the place of each setting for files. It takes those in `options`."""
        own = self._context._driver.settings
        values = {name: value for name, value in own.values.items() if not name.startswith("spark.files.")}
        for name in "ignoreCorruptFiles", "ignoreMissingFiles", "maxPartitionBytes", "openCostInBytes":
            if value := options.pop(name.lower(), None) or self._conf.get(f"spark.sql.files.{name}"):
                values[f"spark.files.{name}"] = value
        return Settings(values, own.hadoop)


class DataFrame(_Partial):
    """What `read.text` gives. All that it has is `rdd`."""

    def __init__(self, rdd: RDD[Row]) -> None:
        self.rdd = rdd
