"""One key with forty million values, joined from either side."""

from pyspark import SparkContext

VALUES = 40_000_000

sc = SparkContext(appName="one key, joined")
many = sc.range(VALUES, numSlices=8).map(lambda n: ("hot", n))
few = sc.parallelize([("hot", 1), ("hot", 2), ("cold", 3)])
for joined in many.join(few), few.join(many):
    assert joined.map(lambda row: row[1][0] * row[1][1]).sum() == 3 * sum(range(VALUES))
