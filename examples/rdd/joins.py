"""One join, planned twice: with both sides shuffled, and with neither, because they are co-partitioned.

thresher submit joins.py
"""

from operator import add

from pyspark import SparkContext

sc = SparkContext(appName="joins")
orders = sc.parallelize([("ada", 30), ("alan", 5), ("ada", 12), ("grace", 8)], 2)
totals = orders.reduceByKey(add, 4)
counts = orders.mapValues(lambda _: 1).reduceByKey(add, 4)

print("`map` might change a key, so Thresher no longer knows where the keys are:")
shuffled = totals.map(lambda pair: (pair[0], pair[1] * 100)).join(counts.map(lambda pair: (pair[0], pair[1])), 4)
shuffled.explain()

print("\n`mapValues` cannot, so the join moves nothing:")
in_place = totals.mapValues(lambda total: total * 100).join(counts)
in_place.explain()

print(sorted(shuffled.collect()))
print(sorted(in_place.collect()))
