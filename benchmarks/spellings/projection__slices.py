"""projection with a slice of the row, kept as text."""

import sys

from pyspark import SparkContext

sc = SparkContext(appName="projection")
print(sc.textFile(f"{sys.argv[1]}/orders").map(lambda line: tuple(line.split(",")[1:3])).distinct().count())
