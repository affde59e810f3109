"""Two thousand maps that each have a record for every one of two thousand reducers."""

from pyspark import SparkContext

TASKS = 2000

sc = SparkContext(appName="wide shuffle")
groups = sc.range(TASKS * TASKS, numSlices=TASKS).map(lambda n: (n % TASKS, n)).groupByKey(TASKS)
assert groups.map(lambda entry: len(entry[1])).countByValue() == {TASKS: TASKS}
