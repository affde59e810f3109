"""The rows of `spark.read.text(path).rdd`."""

from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass
from thresher._rdd.row import Row
from thresher._records import Chunks, records


class AsRows(Pass):
    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        yield (Row(value=line) for line in records(chunks))
