"""One key with forty million values: the group has a length and is walked twice."""

from pyspark import SparkContext

VALUES = 40_000_000


def walk(values):
    return len(values), sum(1 for _ in values), sum(values)


sc = SparkContext(appName="one key, grouped")
found = sc.range(VALUES, numSlices=8).map(lambda n: ("hot", n)).groupByKey().mapValues(walk).collect()
assert found == [("hot", (VALUES, VALUES, sum(range(VALUES))))], found
