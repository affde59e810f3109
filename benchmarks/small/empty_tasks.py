"""Two thousand tasks with nothing to do: all of its time is overhead."""

from pyspark import SparkContext

sc = SparkContext(appName="empty tasks")
print(sc.parallelize([], 2000).count())
