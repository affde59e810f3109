"""k-means over lines of coordinates. The points are cached, and each round sends only the centres.

thresher submit k_means.py INPUT K
"""

import math
import sys

from pyspark import SparkContext


def nearest(point, centres):
    return min(centres, key=lambda centre: math.dist(point, centre))


def add_up(a, b):
    return [x + y for x, y in zip(a, b, strict=True)]


def improve(points, centres):
    """Each centre moves to the mean of the points that are nearest to it."""
    sums = points.map(lambda point: (nearest(point, centres), [1, *point])).reduceByKey(add_up).values().collect()
    return sorted(tuple(total / count for total in totals) for count, *totals in sums)


sc = SparkContext(appName="k-means")
points = sc.textFile(sys.argv[1]).map(lambda line: tuple(map(float, line.split()))).filter(len).cache()
centres = points.distinct().takeSample(False, int(sys.argv[2]), seed=1)
while (moved := improve(points, centres)) != centres:
    centres = moved
for centre in centres:
    print(*(f"{x:.2f}" for x in centre))
