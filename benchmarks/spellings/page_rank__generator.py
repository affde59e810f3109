"""page_rank with a generator function, and groups that stay groups."""

import re
import sys

from pyspark import SparkContext

DAMPING = 0.85


def parse_link(line):
    parts = re.split(r"\s+", line)
    return int(parts[0]), int(parts[1])


def shares(targets, rank):
    count = len(targets)
    for target in targets:
        yield target, rank / count


sc = SparkContext(appName="page rank")
links = sc.textFile(f"{sys.argv[1]}/links").map(parse_link).groupByKey(8).cache()
ranks = links.mapValues(lambda targets: 1.0)
for _ in range(10):
    received = links.join(ranks, 8).flatMap(lambda entry: shares(entry[1][0], entry[1][1]))
    ranks = received.reduceByKey(lambda a, b: a + b, 8).mapValues(lambda total: total * DAMPING + 0.15)
print([(page, round(rank, 3)) for page, rank in ranks.takeOrdered(10, key=lambda entry: -entry[1])])
