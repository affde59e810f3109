"""Writing records as Parquet."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from thresher._formats.rows import table_batches
from thresher._formats.schema import Type
from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._storage.commit import PartFile

_ROW_GROUP_BYTES = 64 << 20


class ParquetWriter:
    """Writes any number of parts with one schema. It holds a row group at a time."""

    def __init__(
        self, types: dict[str, Type], arrow_schema: Any, in_folders: Sequence[str], codec: str, **options: Any
    ) -> None:
        """`arrow_schema`, if there is one, spells `types` exactly. Columns `in_folders` are only checked.

        `options` are for pyarrow's writer.
        """
        self._options = options
        self._types, self._arrow_schema, self._in_folders, self._codec = types, arrow_schema, in_folders, codec

    @cached_property
    def _schema(self) -> Any:
        import pyarrow

        from thresher._formats.parquet.types import Footer, arrow_field

        stored = {name: kind for name, kind in self._types.items() if name not in self._in_folders}
        if (given := self._arrow_schema) is None:
            schema = pyarrow.schema(map(arrow_field, stored, stored.values()))
        else:
            schema = pyarrow.schema(map(given.field, stored), given.metadata)
        return Footer.of_types(stored, {name: self._types[name] for name in self._in_folders}).added_to(schema)

    def __call__(self, chunks: Chunks, stream: PartFile, runtime: Runtime) -> None:
        import pyarrow.parquet

        from thresher._formats.parquet.arrays import to_array

        types, schema = self._types, self._schema
        limit = min(_ROW_GROUP_BYTES, runtime.workspace.limit)
        group: list[Any] = []
        held = 0
        with pyarrow.parquet.ParquetWriter(stream, schema, compression=self._codec, **self._options) as writer:
            for batch in table_batches(chunks):
                batch.check_keys(types)
                for name in self._in_folders:
                    batch.typed(name, types[name])
                arrays = [to_array(batch, field.name, types[field.name], field.type) for field in schema]
                group.append(pyarrow.RecordBatch.from_arrays(arrays, schema=schema))
                runtime.report.counters["output_records"] += len(batch)
                # An array costs about this much besides its buffers.
                held += group[-1].get_total_buffer_size() + 512 * len(arrays)
                if held >= limit:
                    writer.write_table(pyarrow.Table.from_batches(group))
                    group, held = [], 0
            if group:
                writer.write_table(pyarrow.Table.from_batches(group))
