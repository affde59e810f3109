"""`RDD`: saving. Each method writes a folder with a file per partition, which appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from thresher._rdd.api.lineage import Lineage

if TYPE_CHECKING:
    from thresher._formats.parts import Write

T_co = TypeVar("T_co", covariant=True)
_Path = str | os.PathLike[str]


class Output(Lineage[T_co]):
    def _save(self, save: Callable[..., object], output: Any, *args: Any, **options: Any) -> None:
        dataset = self._snapshot()
        save(self.ctx._driver, dataset, output, *args, properties=self.ctx._prepare(dataset), **options)

    def _save_as_hadoop(self, path: _Path, write: Write, name: str, is_text: bool, codec: str | None = None) -> None:
        """For PySpark's own methods, which go through Hadoop's output formats there, and so obey their settings."""
        from thresher._driver.destination import Destination
        from thresher._driver.saving import hadoop_options, save
        from thresher._storage.commit import Existing

        hadoop = self.ctx._driver.settings.hadoop
        existing = Existing.REFUSE if hadoop.flag("validateOutputSpecs", True) else Existing.MERGE
        options = hadoop_options(hadoop, is_text=is_text) | ({"codec": codec} if codec else {})
        self._save(save, Destination(path, existing), write, name=name, **options)

    def saveAsTextFile(self, path: _Path, compressionCodecClass: str | None = None) -> None:
        """Writes `str` of each record as a line of UTF-8. The codec is a Hadoop class name, or `gzip`, say."""
        from thresher._formats.text import write_lines

        self._save_as_hadoop(path, write_lines, "saveAsTextFile", True, compressionCodecClass)

    def saveAsPickleFile(self, path: _Path, batchSize: int = 10) -> None:
        """Writes any records for `SparkContext.pickleFile`. Batches are sized by their bytes, not by `batchSize`."""
        from thresher._formats.pickles import write_pickles

        self._save_as_hadoop(path, write_pickles, "saveAsPickleFile", False)

    def saveAsJsonFile(
        self, path: _Path, *, columns: Sequence[str] | None = None, schema: Any = None, compression: str | None = None
    ) -> None:
        """Writes dicts, rows, named tuples or dataclasses as JSON Lines. Not in PySpark.

        Tuples get their names from `columns`, or from a `schema` such as `"word string, n long"`.
        """
        from thresher._driver.table_saving import save_json_lines

        self._save(save_json_lines, path, columns=columns, schema=schema, codec=compression)

    def saveAsCsvFile(
        self,
        path: _Path,
        *,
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
        self._save(save_csv, path, codec=compression, escape_formulas=escapeFormulas, **layout)

    def saveAsParquetFile(
        self, path: _Path, *, columns: Sequence[str] | None = None, schema: Any = None, compression: str | None = None
    ) -> None:
        """As `saveAsJsonFile`, but Parquet, which needs the `parquet` extra. Not in PySpark.

        Without a `schema`, which may also be pyarrow's, it takes a pass to find one that holds every record.
        """
        from thresher._driver.table_saving import save_parquet

        self._save(save_parquet, path, columns=columns, schema=schema, codec=compression)
