"""projection with a dict for each row, and a reducer in place of distinct."""

import sys

from pyspark import SparkContext


def parse(line):
    fields = line.split(",")
    return {"order": int(fields[0]), "buyer": int(fields[1]), "sku": fields[2]}


sc = SparkContext(appName="projection")
orders = sc.textFile(f"{sys.argv[1]}/orders").map(parse)
print(orders.map(lambda order: ((order["buyer"], order["sku"]), 1)).reduceByKey(lambda a, _: a).count())
