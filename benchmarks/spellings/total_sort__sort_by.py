"""total_sort with a key function."""

import sys

from pyspark import SparkContext

KEY_LENGTH = 10

sc = SparkContext(appName="total sort")
sc.textFile(f"{sys.argv[1]}/records").sortBy(lambda line: line[0:KEY_LENGTH]).saveAsTextFile(sys.argv[2])
