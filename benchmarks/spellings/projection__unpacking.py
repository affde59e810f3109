"""projection with a function that unpacks the row and skips bad ones."""

import sys

from pyspark import SparkContext


def parse(line):
    try:
        _, buyer, sku, _ = line.strip().split(",")
        return int(buyer), sku
    except ValueError:
        return None


sc = SparkContext(appName="projection")
print(sc.textFile(f"{sys.argv[1]}/orders").map(parse).filter(lambda row: row is not None).distinct().count())
