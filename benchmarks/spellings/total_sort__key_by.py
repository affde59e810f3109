"""total_sort with keyBy and values."""

import sys

from pyspark import SparkContext

sc = SparkContext(appName="total sort")
sc.textFile(f"{sys.argv[1]}/records").keyBy(lambda line: line[:10]).sortByKey().values().saveAsTextFile(sys.argv[2])
