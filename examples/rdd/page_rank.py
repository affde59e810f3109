"""PageRank over lines of `SOURCE TARGET`. The links are partitioned once and cached, so no round moves them.

thresher submit page_rank.py INPUT [ROUNDS]
"""

import sys
from operator import add

from pyspark import SparkContext

DAMPING = 0.85


def shares(entry):
    page, (targets, rank) = entry
    # A page that nothing links to stays in the ranking by way of its own share of zero.
    return [(page, 0.0)] + [(target, rank / len(targets)) for target in targets]


sc = SparkContext(appName="page rank")
edges = sc.textFile(sys.argv[1]).map(lambda line: tuple(line.split())).filter(len)
links = edges.groupByKey().mapValues(list).cache()
ranks = links.mapValues(lambda _: 1.0)
for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 20):
    received = links.join(ranks).flatMap(shares).reduceByKey(add)
    ranks = received.mapValues(lambda total: 1 - DAMPING + DAMPING * total)
for page, rank in ranks.top(10, key=lambda entry: entry[1]):
    print(f"{rank:.3f} {page}")
