"""Whole records through a cache and a shuffle, held in one of several types: holders.py DATA TYPE."""

import sys
from collections import namedtuple
from dataclasses import dataclass
from operator import add, attrgetter, itemgetter

from pyspark import SparkContext
from pyspark.sql import Row

SaleTuple = namedtuple("SaleTuple", "id day store item units cents")


@dataclass
class Sale:
    id: int
    day: str
    store: str
    item: str
    units: int
    cents: int


data, holder = sys.argv[1:]
make = {
    "tuple": lambda id, day, store, item, units, cents: (id, day, store, item, units, cents),
    "row": Row(*SaleTuple._fields),
    "namedtuple": SaleTuple,
    "dataclass": Sale,
    "dict": lambda *fields: dict(zip(SaleTuple._fields, fields, strict=True)),
}[holder]
if holder == "tuple":
    day, store, item, units, cents = map(itemgetter, range(1, 6))
else:
    day, store, item, units, cents = map(itemgetter if holder == "dict" else attrgetter, SaleTuple._fields[1:])


def parse(line):
    fields = line.split(",")
    return make(int(fields[0]), fields[1], fields[2], fields[3], int(fields[4]), int(fields[5]))


sc = SparkContext(appName="holders")
sales = sc.textFile(f"{data}/sales").map(parse).cache()
print(sorted(sales.map(lambda sale: (day(sale), cents(sale))).reduceByKey(add).collect()))
by_item = sales.keyBy(item).partitionBy(8).values()
print(sorted(by_item.map(lambda sale: (store(sale), units(sale))).reduceByKey(add).collect()))
