"""`RDD`, put together from the methods of each subject."""

from typing import Any, TypeVar

from thresher._rdd.api.display import Display
from thresher._rdd.api.keyed import Keyed
from thresher._rdd.api.narrow import Narrow
from thresher._rdd.api.numeric import Numeric
from thresher._rdd.api.output import Output
from thresher._rdd.api.persistence import Persistence
from thresher._rdd.api.refusals import NO_JVM, NO_OUTPUT_FORMATS, refusal, refused_attribute, refused_method

T_co = TypeVar("T_co", covariant=True)


class RDD(Persistence[T_co], Narrow[T_co], Keyed[T_co], Display[T_co], Numeric[T_co], Output[T_co]):
    """Records in partitions, with PySpark's methods. A `SparkContext` makes the first one.

    Transformations are lazy and give a new RDD; actions run a job.

    >>> words = sc.parallelize(["to be", "or not to be"]).flatMap(str.split)
    >>> words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b).top(2, key=lambda pair: pair[::-1])
    [('to', 2), ('be', 2)]
    """

    has_resource_profile = False

    def toDF(self, schema: Any = None, sampleRatio: float | None = None) -> Any:
        """`SparkSession.createDataFrame` of this RDD. It needs a session, and the `sql` extra."""
        if not self.ctx._create_frame:
            raise refusal("RDD.toDF without a session", "make one first, with SparkSession.builder.getOrCreate()")
        return self.ctx._create_frame(self, schema, sampleRatio)

    def getResourceProfile(self) -> None:
        """Always None: every task gets one core and the same memory budget."""

    saveAsHadoopDataset = refused_method("RDD.saveAsHadoopDataset", NO_OUTPUT_FORMATS)
    saveAsNewAPIHadoopDataset = refused_method("RDD.saveAsNewAPIHadoopDataset", NO_OUTPUT_FORMATS)
    barrier = refused_method("RDD.barrier", "tasks are scheduled one by one, never as a gang. Use mapPartitions")
    withResources = refused_method("RDD.withResources", "every task gets one core. Set its memory with --memory")
    _jrdd = refused_attribute("RDD._jrdd", NO_JVM)
