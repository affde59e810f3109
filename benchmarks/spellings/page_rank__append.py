"""page_rank with a list that is appended to."""

import sys
from operator import add, itemgetter

from pyspark import SparkContext


def shares(pair):
    targets, rank = pair
    if not targets:
        return []
    result = []
    for target in targets:
        result.append((target, rank / len(targets)))
    return result


sc = SparkContext(appName="page rank")
edges = sc.textFile(f"{sys.argv[1]}/links").map(lambda line: [int(field) for field in line.split(" ")])
links = edges.groupByKey(8).mapValues(list).cache()
ranks = links.mapValues(lambda _: 1.0)
for _ in range(10):
    ranks = links.join(ranks, 8).values().flatMap(shares).reduceByKey(add, 8).mapValues(lambda x: 0.15 + 0.85 * x)
print([(page, round(rank, 3)) for page, rank in ranks.top(10, key=itemgetter(1))])
