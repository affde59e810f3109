"""The smallest job with a shuffle: nearly all of its time is starting and stopping."""

from operator import add

from pyspark import SparkContext

sc = SparkContext(appName="ten records")
print(sorted(sc.parallelize(range(10), 2).map(lambda n: (n % 3, n)).reduceByKey(add).collect()))
