"""Every kind of stage, in tasks of several partitions. What it saves shows the order of the keys after a spill."""

import operator
import sys
import time

import words
from pyspark import SparkContext

sc = SparkContext()
lines, totals = sc.accumulator(0), sc.accumulator(0)


def split(line):
    lines.add(1)
    return [(word, 1) for word in words.keys(line)]


def dawdle(partition, pairs):
    """Long enough that the task may or may not hand back the rest of its partitions."""
    time.sleep(0.5 * (partition == 1))
    return pairs


def show(numbered):
    totals.add(1)
    _, (word, count) = numbered
    return f"{word}\t{words.total(word, [count])}"


pairs = sc.textFile(sys.argv[1], 80).flatMap(split).cache()
placed = pairs.mapPartitionsWithIndex(dawdle).partitionBy(70)
counts = placed.reduceByKey(operator.add, 2).map(lambda pair: (pair[1], pair)).partitionBy(66, lambda count: count * 9)
counts.sortByKey(numPartitions=67).coalesce(3).map(show).saveAsTextFile(sys.argv[2])
print(f"lines={lines.value}\ntotals={totals.value}", file=sys.stderr)
