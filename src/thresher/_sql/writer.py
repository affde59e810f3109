"""`df.write`: the engine's own commit, with the bytes and the names of files that Spark would write."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any, Self

from pyspark.sql import types as t

from thresher._driver.destination import Destination, parse_mode
from thresher._driver.saving import check_output, hadoop_options, save
from thresher._rdd.api.refusals import NO_JVM, refused_method
from thresher._sql.options import Options
from thresher._sql.tasks import writing
from thresher._storage.commit import Existing
from thresher.errors import InputError, OutputExistsError, UsageError

if TYPE_CHECKING:
    from thresher._sql.frames import OverRows

_SUFFIXES = {"csv": "csv", "json": "json", "parquet": "parquet", "text": "txt"}


class PathExists(OutputExistsError, InputError):
    """Programs catch this as `AnalysisException`, which is our `InputError`."""


class DataFrameWriter(Options):
    def __init__(self, frame: OverRows) -> None:
        super().__init__(frame.sparkSession)
        self._frame, self._mode = frame, "error"
        self._partition_by: list[str] = []

    def mode(self, saveMode: str | None) -> Self:
        self._mode = (saveMode or self._mode).lower().replace("default", "error")
        parse_mode(self._mode)
        return self

    def partitionBy(self, *cols: Any) -> Self:
        self._partition_by = list(cols[0] if len(cols) == 1 and isinstance(cols[0], list | tuple) else cols)
        return self

    def csv(self, path: Any, mode: str | None = None, compression: str | None = None, **options: Any) -> None:
        self.save(path, "csv", mode, compression=compression, **options)

    def json(self, path: Any, mode: str | None = None, compression: str | None = None, **options: Any) -> None:
        self.save(path, "json", mode, compression=compression, **options)

    def parquet(
        self, path: Any, mode: str | None = None, partitionBy: Any = None, compression: str | None = None
    ) -> None:
        self.save(path, "parquet", mode, partitionBy, compression=compression)

    def text(self, path: Any, compression: str | None = None, lineSep: str | None = None) -> None:
        self.save(path, "text", compression=compression, lineSep=lineSep)

    def save(
        self,
        path: Any = None,
        format: str | None = None,
        mode: str | None = None,
        partitionBy: Any = None,
        **options: Any,
    ) -> None:
        self._configure(format, mode, partitionBy, options)
        if (path := path or self._text("path")) is None:
            raise UsageError("save needs a path")
        schema, sc = self._frame.schema, self._session.sparkContext
        spelled = {name.lower(): name for name in schema.names}
        if len(spelled) < len(schema):
            raise UsageError(f"cannot save several columns of one name: {', '.join(schema.names)}")
        if missing := [name for name in self._partition_by if name.lower() not in spelled]:
            raise UsageError(f"there is no column {missing[0]!r} to partition by; there are {', '.join(schema.names)}")
        in_folders = tuple(spelled[name.lower()] for name in self._partition_by)
        if len(in_folders) == len(schema):
            raise UsageError("a saved table needs a column besides those that it is partitioned by")
        destination = Destination(sc._store.qualify(path), self._existing(), in_folders)
        write, codec, suffix = self._writer(schema, in_folders)
        try:
            check_output(destination, sc._driver.settings)
        except OutputExistsError as error:
            if self._mode == "ignore":
                return
            raise PathExists(*error.args) from None
        rows = self._frame.rdd
        # Spark writes a file even for a table with no rows, so that its schema is kept.
        rows = rows if rows.getNumPartitions() else sc.parallelize([], 1)
        dataset = rows._snapshot()
        save(
            sc._driver,
            dataset,
            destination,
            write,
            name=f"write.{self._format}",
            part_name=f"part-{{:05d}}-{uuid.uuid4()}-c000{suffix}",
            codec=codec,
            lazy=True,
            mark_success=hadoop_options(sc._driver.settings.hadoop)["mark_success"],
            properties=sc._prepare(dataset),
        )

    def saveAsTable(
        self, name: str, format: str | None = None, mode: str | None = None, partitionBy: Any = None, **options: Any
    ) -> None:
        """The table's files go in the warehouse folder, and its name lasts as long as the session."""
        self._configure(format, mode, partitionBy, options)
        self._session._tables.save(name, self)

    def insertInto(self, tableName: str, overwrite: bool | None = None) -> None:
        """Columns are matched by position."""
        self._session._tables.insert(
            tableName, self._frame, self._mode == "overwrite" if overwrite is None else overwrite
        )

    def _configure(self, format: str | None, mode: str | None, partition_by: Any, options: dict[str, Any]) -> None:
        self.format(format or self._format).mode(mode).options(**options)._check(*_SUFFIXES)
        if partition_by is not None:
            self.partitionBy(partition_by)

    def _existing(self) -> Existing:
        setting = self._session.conf.get("spark.sql.sources.partitionOverwriteMode", "static")
        is_dynamic = self._text("partitionOverwriteMode", setting).lower() == "dynamic"
        return parse_mode(
            "overwritePartitions" if self._mode == "overwrite" and is_dynamic and self._partition_by else self._mode
        )

    def _writer(self, schema: Any, in_folders: tuple[str, ...]) -> tuple[Any, str | None, str]:
        """With the codec for whole files, and their suffix."""
        codec = self._text("compression", self._text("codec", ""))
        if self._format == "parquet":
            from thresher._formats.parquet import CODECS
            from thresher._sql.tasks.parquet import RowWriter

            codec = (codec or self._session.conf.get("spark.sql.parquet.compression.codec", "snappy")).lower()
            if (codec := codec.replace("uncompressed", "none")) not in CODECS:
                raise UsageError(f"Parquet has no codec {codec}; there are {', '.join(CODECS)}")
            infix = {"none": "", "gzip": ".gz"}.get(codec, f".{codec}")
            return RowWriter(schema, schema.names, in_folders, codec), None, f"{infix}.parquet"
        common = schema, in_folders, self._text("lineSep", "\n")
        if self._text("encoding", self._text("charset", "utf-8")).lower() not in ("utf-8", "utf8"):
            raise UsageError("DataFrames are written in UTF-8 only")
        write: writing.LineWriter
        if self._format == "csv":
            write = writing.CsvWriter(
                *common,
                self._delimiter(),
                self._character("quote", '"') or "\0",
                self._character("escape", "\\") or "\0",
                self._flag("header"),
                self._flag("quoteAll"),
                self._text("nullValue", ""),
                self._text("emptyValue", '""'),
                self._trims(True),
                self._spelling(),
            )
        elif self._format == "json":
            write = writing.JsonWriter(*common, self._spelling(), self._flag("ignoreNullFields", True))
        elif [field.dataType for field in schema if field.name not in in_folders] == [t.StringType()]:
            write = writing.TextWriter(*common)
        else:
            raise UsageError(f"text is written from one column of strings, not {schema.simpleString()}")
        return write, None if codec.lower() in ("", "none", "uncompressed") else codec, f".{_SUFFIXES[self._format]}"

    bucketBy = refused_method("DataFrameWriter.bucketBy", "use partitionBy")
    sortBy = refused_method("DataFrameWriter.sortBy", "sort the DataFrame")
    clusterBy = refused_method("DataFrameWriter.clusterBy", "use partitionBy")
    jdbc = refused_method("DataFrameWriter.jdbc", NO_JVM)
    orc = refused_method("DataFrameWriter.orc", "write Parquet")
    xml = refused_method("DataFrameWriter.xml", "format the RDD's records, and use saveAsTextFile")
