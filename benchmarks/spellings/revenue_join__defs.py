"""revenue_join with defs, unpacking and a named tuple."""

import sys
from collections import namedtuple
from operator import add

from pyspark import SparkContext

Order = namedtuple("Order", "number buyer sku cents")


def parse_order(line):
    number, buyer, sku, cents = line.split(",")
    return Order(number, int(buyer), sku, int(cents))


def parse_user(line):
    number, *_, country = line.split(",")
    return int(number), country


def by_country(joined):
    _, (cents, country) = joined
    return country, cents


sc = SparkContext(appName="revenue join")
users = sc.textFile(f"{sys.argv[1]}/users").map(parse_user)
orders = sc.textFile(f"{sys.argv[1]}/orders").map(parse_order).map(lambda order: (order.buyer, order.cents))
print(sorted(orders.join(users).map(by_country).reduceByKey(add).collect()))
