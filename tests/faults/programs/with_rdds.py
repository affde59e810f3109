import operator
import os
import sys

import words
from pyspark import SparkContext

sc = SparkContext()
if "side_file" in words.HABITS:
    sc.addFile(os.path.join(os.path.dirname(__file__), "mapper.awk"))
lines, totals = sc.accumulator(0), sc.accumulator(0)


def split(line):
    lines.add(1)
    return [(word, 1) for word in words.keys(line)]


def show(pair):
    totals.add(1)
    return f"{pair[0]}\t{words.total(pair[0], [pair[1]])}"


sc.textFile(sys.argv[1]).flatMap(split).reduceByKey(operator.add, 3).map(show).saveAsTextFile(sys.argv[2])
print(f"lines={lines.value}\ntotals={totals.value}", file=sys.stderr)
