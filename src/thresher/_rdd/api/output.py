"""`RDD`: saving. Each method writes a folder with a file per partition, which changes whole or not at all.

`mode` says what happens if the folder exists: "error", "ignore", "overwrite", "append" or "overwritePartitions".
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from thresher._rdd.api.lineage import Lineage
from thresher.errors import OutputExistsError

if TYPE_CHECKING:
    from thresher._formats.parts import Write
    from thresher._properties import Properties

T_co = TypeVar("T_co", covariant=True)
_Path = str | os.PathLike[str]
_Columns = str | Sequence[str] | None


class Output(Lineage[T_co]):
    def _save(
        self, save: Callable[..., object], path: _Path, mode: str, partition_by: _Columns = None, merges: bool = False
    ) -> None:
        """With `merges`, the mode "error" lets the parts into a folder that exists."""
        from thresher._driver.destination import Destination, parse_mode, parse_partition_by
        from thresher._storage.commit import Existing, OutputBusy

        existing, ignores = parse_mode(mode), mode.lower() == "ignore"
        if merges and existing is Existing.REFUSE and not ignores:
            existing = Existing.MERGE
        destination = Destination(self.ctx._store.qualify(path), existing, parse_partition_by(partition_by))
        dataset = self._snapshot()
        properties = self.ctx._prepare(dataset)
        try:
            save(self.ctx._driver, dataset, destination, properties=properties)
        except OutputExistsError as error:
            if not ignores or isinstance(error, OutputBusy):
                raise

    def _save_as_hadoop(
        self,
        path: _Path,
        mode: str,
        write: Write,
        name: str,
        is_text: bool,
        codec: str | None = None,
        hadoop: Properties | None = None,
        **naming: Any,
    ) -> None:
        """For PySpark's own methods, which go through Hadoop's output formats there, and so obey their settings."""
        from thresher._driver.saving import hadoop_options, save

        hadoop = self.ctx._driver.settings.hadoop if hadoop is None else hadoop
        options = hadoop_options(hadoop, is_text=is_text)
        options["codec"] = codec or options["codec"]
        merges = not hadoop.flag("validateOutputSpecs", True)
        self._save(partial(save, write=write, name=name, **options, **naming), path, mode, merges=merges)

    def saveAsTextFile(self, path: _Path, compressionCodecClass: str | None = None, *, mode: str = "error") -> None:
        """Writes `str` of each record as a line of UTF-8. The codec is a Hadoop class name, or `gzip`, say.

        `mode`, which is not in PySpark, may also be "ignore", "overwrite", "append" or "overwritePartitions".
        """
        from thresher._formats.text import write_lines

        self._save_as_hadoop(path, mode, write_lines, "saveAsTextFile", True, compressionCodecClass)

    def saveAsPickleFile(self, path: _Path, batchSize: int = 10, *, mode: str = "error") -> None:
        """Writes any records for `SparkContext.pickleFile`. Batches are sized by their bytes, not by `batchSize`."""
        from thresher._formats.pickles import write_pickles

        self._save_as_hadoop(path, mode, write_pickles, "saveAsPickleFile", False)

    def saveAsSequenceFile(self, path: _Path, compressionCodecClass: str | None = None) -> None:
        """Writes pairs as Hadoop's Writables, of the classes that fit the first pair."""
        sequence = "org.apache.hadoop.mapred.SequenceFileOutputFormat"
        self.saveAsHadoopFile(path, sequence, compressionCodecClass=compressionCodecClass)

    def saveAsHadoopFile(
        self,
        path: _Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, object] | None = None,
        compressionCodecClass: str | None = None,
    ) -> None:
        """Writes pairs with Hadoop's TextOutputFormat or SequenceFileOutputFormat. `conf` holds its properties."""
        from thresher._rdd.api.hadoop_formats import save

        classes, converters = (keyClass, valueClass), (keyConverter, valueConverter)
        save(self, path, outputFormatClass, classes, converters, conf, compressionCodecClass, new_api=False)

    def saveAsNewAPIHadoopFile(
        self,
        path: _Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, object] | None = None,
    ) -> None:
        """As `saveAsHadoopFile`, with parts named `part-r-00000` and so on."""
        from thresher._rdd.api.hadoop_formats import save

        classes, converters = (keyClass, valueClass), (keyConverter, valueConverter)
        save(self, path, outputFormatClass, classes, converters, conf, None, new_api=True)

    def saveAsJsonFile(
        self,
        path: _Path,
        *,
        mode: str = "error",
        partitionBy: _Columns = None,
        columns: Sequence[str] | None = None,
        schema: Any = None,
        compression: str | None = None,
    ) -> None:
        """Writes dicts, rows, named tuples or dataclasses as JSON Lines. Not in PySpark.

        Tuples get their names from `columns`, or from a `schema` such as `"word string, n long"`. With `partitionBy`,
        rows go to folders such as `day=2024-01-02`, and the mode "overwritePartitions" replaces only those written.
        """
        from thresher._driver.table_saving import save_json_lines

        self._save(partial(save_json_lines, columns=columns, schema=schema, codec=compression), path, mode, partitionBy)

    def saveAsCsvFile(
        self,
        path: _Path,
        *,
        mode: str = "error",
        partitionBy: _Columns = None,
        columns: Sequence[str] | None = None,
        schema: Any = None,
        delimiter: str = ",",
        header: bool = True,
        compression: str | None = None,
        escapeFormulas: bool = True,
    ) -> None:
        """As `saveAsJsonFile`, but CSV. Without `columns` or `schema`, it takes a pass to find them. Not in PySpark.

        With `escapeFormulas`, text that a spreadsheet would run gets a `'` in front, which `csvFile` takes off again.
        """
        from thresher._driver.table_saving import save_csv

        layout: dict[str, Any] = {"columns": columns, "schema": schema, "delimiter": delimiter, "header": header}
        save = partial(save_csv, codec=compression, escape_formulas=escapeFormulas, **layout)
        self._save(save, path, mode, partitionBy)

    def saveAsParquetFile(
        self,
        path: _Path,
        *,
        mode: str = "error",
        partitionBy: _Columns = None,
        columns: Sequence[str] | None = None,
        schema: Any = None,
        compression: str | None = None,
    ) -> None:
        """As `saveAsJsonFile`, but Parquet, which needs the `parquet` extra. Not in PySpark.

        Without a `schema`, which may also be pyarrow's, it takes a pass to find one that holds every record.
        """
        from thresher._driver.table_saving import save_parquet

        self._save(partial(save_parquet, columns=columns, schema=schema, codec=compression), path, mode, partitionBy)
