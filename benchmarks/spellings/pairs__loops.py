"""pairs with two nested loops."""

import sys

from pyspark import SparkContext


def pairs(line):
    items = sorted(set(line.split(",")))
    for i in range(len(items)):
        for j in range(i + 1, len(items)):
            yield (items[i], items[j]), 1


def show(entry):
    (first, second), count = entry
    return "\t".join([first, second, str(count)])


sc = SparkContext(appName="pairs")
counts = sc.textFile(f"{sys.argv[1]}/baskets").flatMap(pairs).reduceByKey(lambda a, b: a + b)
counts.map(show).saveAsTextFile(sys.argv[2])
