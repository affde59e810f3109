"""Twenty thousand sets that grow to about 2 GB between them."""

from pyspark import SparkContext

RECORDS, KEYS = 20_000_000, 20_000


def add(held, value):
    held.add(value)
    return held


sc = SparkContext(appName="growing accumulators")
sets = sc.range(RECORDS, numSlices=2).map(lambda n: (n % KEYS, f"value {n}")).aggregateByKey(set(), add, set.union)
assert sets.map(lambda entry: len(entry[1])).countByValue() == {RECORDS // KEYS: KEYS}
