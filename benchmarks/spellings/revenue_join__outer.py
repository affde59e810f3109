"""revenue_join with an outer join, splitting each line twice."""

import sys

from pyspark import SparkContext

sc = SparkContext(appName="revenue join")
users = sc.textFile(f"{sys.argv[1]}/users").map(lambda line: (int(line.split(",")[0]), line.split(",")[-1]))
orders = sc.textFile(f"{sys.argv[1]}/orders").map(lambda line: (int(line.split(",")[1]), int(line.split(",")[3])))
revenue = (
    orders.leftOuterJoin(users)
    .values()
    .map(lambda pair: (pair[1] or "unknown", (pair[0], 1)))
    .reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    .mapValues(lambda totals: totals[0])
)
print(sorted(revenue.collect()))
