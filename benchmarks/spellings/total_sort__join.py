"""total_sort with a def, and the halves joined again."""

import sys

from pyspark import SparkContext


def cut(line):
    key = line[:10]
    return key, line[len(key) :]


sc = SparkContext(appName="total sort")
sc.textFile(f"{sys.argv[1]}/records").map(cut).sortByKey().map("".join).saveAsTextFile(sys.argv[2])
