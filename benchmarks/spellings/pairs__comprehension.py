"""pairs with a comprehension over a set, and text for keys."""

import sys
from operator import add

from pyspark import SparkContext

sc = SparkContext(appName="pairs")
(
    sc.textFile(f"{sys.argv[1]}/baskets")
    .map(lambda line: set(line.split(",")))
    .flatMap(lambda items: [(a + "\t" + b, 1) for a in items for b in items if a < b])
    .reduceByKey(add)
    .map(lambda entry: "%s\t%d" % entry)  # noqa: UP031
    .saveAsTextFile(sys.argv[2])
)
