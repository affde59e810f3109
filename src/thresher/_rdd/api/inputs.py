"""`SparkContext`: the ways to make a first RDD."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

from thresher._rdd.api.job_control import JobControl
from thresher._rdd.api.lineage import check_partitions
from thresher._rdd.api.narrow import union_of
from thresher._rdd.api.rdd import RDD
from thresher._rdd.tasks import sources

if TYPE_CHECKING:
    from thresher._plan.dataset import Dataset
    from thresher._rdd.api.context import SparkContext
    from thresher._storage.locations import DefaultStore, Paths

T = TypeVar("T")


class Inputs(JobControl):
    """A path may be a file, a folder, a glob or a URL, or several of them in a list or with commas between."""

    _configured_parallelism: int | None
    _largest_batch: int

    @property
    def defaultParallelism(self) -> int:
        """`spark.default.parallelism` if it is set, and otherwise the number of tasks that can run at once."""
        return self._configured_parallelism or self._driver.slots

    @property
    def defaultMinPartitions(self) -> int:
        """The least number of partitions that a file is read in, unless another is asked for."""
        return min(self.defaultParallelism, 2)

    def _rdd(self, dataset: Dataset, paths: Paths | None = None) -> RDD[Any]:
        self._check_running()
        rdd: RDD[Any] = RDD(cast("SparkContext", self), dataset)
        rdd._name = paths if isinstance(paths, str) else None
        return rdd if paths is None else rdd._batched(1)

    @property
    def _store(self) -> DefaultStore:
        from thresher._storage.locations import DefaultStore

        return DefaultStore(self._driver.settings, "HADOOP_CONF_DIR")

    def _at_least(self, asked: int | None) -> int:
        return check_partitions(asked or self.defaultMinPartitions)

    def emptyRDD(self) -> RDD[Any]:
        """An RDD with no partitions."""
        return self._rdd(sources.empty())

    def parallelize(self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        """A copy of the items as they are now. A range is never written out.

        >>> sc.parallelize([1, 2, 3, 4], 2).glom().collect()
        [[1, 2], [3, 4]]
        """
        self._check_running()
        partitions = check_partitions(self.defaultParallelism if numSlices is None else int(numSlices))
        if isinstance(c, builtins.range):
            return self._rdd(sources.from_range(c, partitions))
        items = list(c)
        batch = max(1, min(len(items) // partitions, self._largest_batch))
        return self._rdd(sources.from_collection(items, partitions, batch, self._share))._batched(batch)

    def range(self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None) -> RDD[int]:
        """The numbers of Python's `range`."""
        start, end = (0, start) if end is None else (start, end)
        return self.parallelize(builtins.range(start, end, step), numSlices)

    def union(self, rdds: Iterable[RDD[T]]) -> RDD[T]:
        """`RDD.union` of any number of RDDs, except that the result has no partitioner."""
        if not (rdds := list(rdds)):
            raise ValueError("union needs at least one RDD")
        own = self.emptyRDD()
        for rdd in rdds:
            own._check_combinable("union", rdd)
        united = union_of([rdd._dataset for rdd in rdds])
        united.partitioner = None
        return self._rdd(united)

    @overload
    def textFile(
        self,
        name: Paths,
        minPartitions: int | None = None,
        use_unicode: Literal[True] = True,
        *,
        delimiter: str | None = None,
    ) -> RDD[str]: ...
    @overload
    def textFile(
        self, name: Paths, minPartitions: int | None = None, use_unicode: bool = True, *, delimiter: str | None = None
    ) -> RDD[Any]: ...
    def textFile(
        self, name: Paths, minPartitions: int | None = None, use_unicode: bool = True, *, delimiter: str | None = None
    ) -> RDD[Any]:
        """The lines of text files, as bytes without `use_unicode`. They end at LF, CRLF or CR, or at `delimiter`."""
        from thresher._formats.text import text_source

        source = text_source(
            self._store.qualify_all(name),
            self._driver.settings,
            min_partitions=self._at_least(minPartitions),
            binary=not use_unicode,
            delimiter=(delimiter or "").encode(),
        )
        return self._rdd(source, name)

    def wholeTextFiles(
        self, path: Paths, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[tuple[str, str]]:
        """Each file's URI and text, as bytes without `use_unicode`."""
        from thresher._formats.binary import whole_files

        settings, partitions = self._driver.settings, self._at_least(minPartitions)
        files = self._rdd(whole_files(self._store.qualify_all(path), settings, min_partitions=partitions), path)
        return files if use_unicode else files.map(lambda file: (file[0].encode(), file[1].encode()))

    def binaryFiles(self, path: Paths, minPartitions: int | None = None) -> RDD[tuple[str, bytes]]:
        """Each file's URI and bytes."""
        from thresher._formats.binary import whole_files

        partitions = max(self._at_least(minPartitions), self.defaultParallelism)
        source = whole_files(
            self._store.qualify_all(path),
            self._driver.settings,
            min_partitions=partitions,
            binary=True,
            name="binaryFiles",
        )
        return self._rdd(source, path)

    def binaryRecords(self, path: Paths, recordLength: int) -> RDD[bytes]:
        """Files cut into records of `recordLength` bytes."""
        from thresher._formats.binary import fixed_length_records

        return self._rdd(fixed_length_records(self._store.qualify_all(path), self._driver.settings, recordLength), path)

    def pickleFile(self, name: Paths, minPartitions: int | None = None) -> RDD[Any]:
        """What `RDD.saveAsPickleFile` or a checkpoint wrote. Unpickling runs code, so read only trusted files."""
        from thresher._formats.pickles import pickle_source

        return self._rdd(
            pickle_source(self._store.qualify_all(name), self._driver.settings, self._at_least(minPartitions)), name
        )

    def jsonFile(self, path: Paths, minPartitions: int | None = None) -> RDD[dict[str, Any]]:
        """A dict for each line of JSON Lines. Not in PySpark."""
        from thresher._formats.json_lines.reading import json_lines_source

        partitions = self._at_least(minPartitions)
        return self._rdd(
            json_lines_source(self._store.qualify_all(path), self._driver.settings, min_partitions=partitions), path
        )

    def csvFile(
        self,
        path: Paths,
        minPartitions: int | None = None,
        *,
        delimiter: str | None = None,
        header: bool = True,
        columns: Sequence[str] | None = None,
        schema: object = None,
        quotes: bool | None = None,
    ) -> RDD[dict[str, Any]]:
        """A dict for each row. The delimiter is found from the file unless it is given. Not in PySpark.

        Values are strings, unless a `schema` such as `"word string, n long"` gives their types. With a header, that or
        `columns` picks some columns. Without one it names them all; by default `_c0`, `_c1` and so on.
        With `quotes=False`, a quote is a character like any other.
        """
        from thresher._formats.csv.reading import csv_source

        source = csv_source(
            self._store.qualify_all(path),
            self._driver.settings,
            min_partitions=self._at_least(minPartitions),
            delimiter=delimiter,
            header=header,
            quotes=quotes,
            columns=columns,
            schema=schema,
        )
        return self._rdd(source, path)

    def parquetFile(
        self, path: Paths, minPartitions: int | None = None, *, columns: Sequence[str] | None = None
    ) -> RDD[dict[str, Any]]:
        """A dict for each row, with every column or only `columns`. It needs the `parquet` extra. Not in PySpark."""
        from thresher._formats.parquet.reading import parquet_source

        partitions = self._at_least(minPartitions)
        return self._rdd(
            parquet_source(
                self._store.qualify_all(path), self._driver.settings, min_partitions=partitions, columns=columns
            ),
            path,
        )

    def sequenceFile(
        self,
        path: Paths,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        minSplits: int | None = None,
        batchSize: int = 0,
    ) -> RDD[Any]:
        """The pairs in SequenceFiles of Hadoop's standard Writables, whose classes each file names."""
        from thresher._rdd.api.hadoop_formats import SEQUENCE_INPUT, read

        return read(self, path, SEQUENCE_INPUT, (keyConverter, valueConverter), None, self._at_least(minSplits))

    def hadoopFile(
        self,
        path: Paths,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, object] | None = None,
        batchSize: int = 0,
    ) -> RDD[Any]:
        """Pairs, from one of Hadoop's input formats for text or SequenceFiles. `conf` holds its properties."""
        from thresher._rdd.api.hadoop_formats import read

        return read(self, path, inputFormatClass, (keyConverter, valueConverter), conf, self._at_least(None))

    def newAPIHadoopFile(
        self,
        path: Paths,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, object] | None = None,
        batchSize: int = 0,
    ) -> RDD[Any]:
        """As `hadoopFile`, but splits have a largest size rather than a least number."""
        from thresher._rdd.api.hadoop_formats import read

        return read(self, path, inputFormatClass, (keyConverter, valueConverter), conf, None)

    def hadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, object] | None = None,
        batchSize: int = 0,
    ) -> RDD[Any]:
        """`hadoopFile` of the input that `conf` names."""
        from thresher._rdd.api.hadoop_formats import read

        return read(self, None, inputFormatClass, (keyConverter, valueConverter), conf, self._at_least(None))

    def newAPIHadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, object] | None = None,
        batchSize: int = 0,
    ) -> RDD[Any]:
        """`newAPIHadoopFile` of the input that `conf` names."""
        from thresher._rdd.api.hadoop_formats import read

        return read(self, None, inputFormatClass, (keyConverter, valueConverter), conf, None)
