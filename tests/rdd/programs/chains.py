"""Random chains of operations. PySpark and Thresher both run this, and must say the same of each chain.

A chain keeps track of how much of Spark's own result is repeatable, and reports only that much.
"""

import operator
import random
import zlib
from collections import namedtuple

# From least to most: which records there are; their order from first to last; their partitions too.
BAG, ORDER, LAYOUT = range(3)
Point = namedtuple("Point", "x y")

KEYS = {
    "small int": lambda n: n % 7,
    "negative int": lambda n: n % 9 - 5,
    "huge int": lambda n: (n % 5) << 62,
    "float": lambda n: n % 6 / 4,
    "word": lambda n: "word" + str(n % 8),
    "wide text": lambda n: ("a", "é", "語", "😀", "")[n % 5] * (n % 3),
    "bytes": lambda n: bytes([n % 6]),
    "tuple": lambda n: (n % 3, str(n % 2)),
    "named tuple": lambda n: Point(n % 2, n % 3),
}
UNSORTABLE_KEYS = {
    "None or text": lambda n: None if n % 3 == 0 else str(n % 4),
    "nested tuple": lambda n: (None, (n % 2, "x"), n % 3 / 2),
    "mixed": lambda n: (n % 4, str(n % 4), (n % 2,), frozenset([n % 3]))[n % 7 % 4],
    "equal numbers": lambda n: (int, float, bool)[n % 3](n % 2),
}


def digest(value):
    """An int that depends on the value's types and order."""
    return zlib.crc32(ascii(value).encode()) % 1000


def bag_digest(values):
    return digest(sorted(map(ascii, values)))


def join_lists(left, right):
    left.extend(right)
    return left


class Chain:
    """Between its steps, `rdd` holds ints."""

    def __init__(self, sc, seed):
        self.sc, self.random, self.story = sc, random.Random(seed), []
        self.known = LAYOUT
        self.stored = False  # Spark's `coalesce` goes by where stored partitions are
        self.rdd = self.source()

    def pick(self, options):
        name = self.random.choice(list(options))
        self.story.append(name)
        return options[name]

    def count(self):
        return self.random.randint(1, 4)

    def maybe_count(self):
        return self.count() if self.rdd.getNumPartitions() > 3 else self.random.choice([None, self.count()])

    def source(self):
        size = self.random.choice([0, 1, 5, 23, 40, 40, 75, 130])
        if self.random.random() < 0.3:
            return self.sc.range(-3, size, numSlices=self.random.randint(1, 3))
        return self.sc.parallelize([self.random.randrange(-20, 200) for _ in range(size)], self.random.randint(1, 3))

    def lower(self, known):
        self.known = min(self.known, known)

    def shuffled(self):
        """A hash shuffle lays out records by their keys and their order alone."""
        self.known, self.stored = LAYOUT if self.known else BAG, True

    def narrow(self):
        n, seed = self.count(), self.random.randrange(1000)
        options = {
            "map": lambda r: r.map(lambda x: x * 3 - n),
            "map to a big int": lambda r: r.map(lambda x: x * 2**61).map(lambda x: x % 997),
            "filter": lambda r: r.filter(lambda x: x % (n + 1)),
            "flatMap": lambda r: r.flatMap(lambda x: [x, x + 1, x + 2][: x % 3]),
            "through text": lambda r: r.map(lambda x: f"{x} {n}").flatMap(str.split).map(int),
            "zip": lambda r: r.zip(r.map(lambda x: x + n)).map(lambda pair: pair[0] * pair[1] % 101),
        }
        if self.known >= ORDER:
            options["zipWithIndex"] = lambda r: r.zipWithIndex().map(digest)
        if self.known == LAYOUT:
            options |= {
                "glom": lambda r: r.glom().map(digest),
                "mapPartitionsWithIndex": lambda r: r.mapPartitionsWithIndex(lambda i, xs: (x + i for x in xs)),
                "mapPartitions": lambda r: r.mapPartitions(lambda xs: [*reversed(list(xs)), n]),
                "zipWithUniqueId": lambda r: r.zipWithUniqueId().map(digest),
                "sample": lambda r: r.sample(False, 0.6, seed),
                "sample with replacement": lambda r: r.sample(True, 1.2, seed),
                "randomSplit": lambda r: r.randomSplit([1, 3, 2], seed)[n % 3],
            }
        self.rdd = self.pick(options)(self.rdd)

    def rearrange(self):
        name = self.pick({name: name for name in ("union", "coalesce", "repartition", "cache", "cartesian", "sortBy")})
        if name == "union":
            self.rdd = self.rdd + self.source() if self.random.random() < 0.5 else self.sc.union([self.rdd, self.rdd])
        elif name == "coalesce":
            self.rdd = self.rdd.coalesce(self.count())
            self.lower(BAG if self.stored else LAYOUT)
        elif name == "repartition":
            self.rdd, self.stored = self.rdd.repartition(self.count()), True
            self.known = LAYOUT if self.known == LAYOUT else BAG
        elif name == "cache":
            self.rdd, self.stored = self.rdd.cache(), True
        elif name == "cartesian":
            self.rdd = self.rdd.map(abs).cartesian(self.sc.range(self.count(), numSlices=1)).map(digest)
            self.known = LAYOUT if self.known == LAYOUT else BAG
        else:
            # PySpark leaves an empty RDD's partitions as they are.
            some = self.rdd + self.sc.parallelize([0], 1)
            self.rdd, self.stored = some.sortBy(lambda x: x % 10, self.random.random() < 0.5, self.count()), True
            self.lower(ORDER)

    def sets(self):
        other, n = self.source(), self.count()
        self.rdd = self.pick(
            {
                "distinct": lambda r: r.map(lambda x: x % 31).distinct(self.maybe_count()),
                "subtract": lambda r: r.subtract(other, self.maybe_count()),
                "intersection": lambda r: r.map(lambda x: x % 9).intersection(other.map(lambda x: x % 11)),
                "groupBy": lambda r: r.groupBy(lambda x: x % 5, n).map(lambda kv: kv[0] + bag_digest(kv[1])),
            }
        )(self.rdd)
        self.shuffled()

    def keyed(self):
        keys = KEYS | UNSORTABLE_KEYS
        if self.known == BAG:
            del keys["equal numbers"]  # which of them stands for the key depends on the order
        key = self.pick(keys)
        pairs = self.rdd.keyBy(key)
        for _ in range(self.random.randint(1, 2)):
            pairs = self.by_key(pairs, key)
            self.story.append(f"{pairs.getNumPartitions()} partitions, partitioner {pairs.partitioner is not None}")
        self.rdd = pairs.map(digest)

    def by_key(self, pairs, key):
        """From pairs with int values to the same."""
        n = self.count()
        m = n if pairs.getNumPartitions() > 3 else self.random.choice([None, n])
        other = self.source().filter(lambda x: x % 4 == 0).keyBy(lambda x: key(x // 8))
        if self.random.random() < 0.3:
            other = other.partitionBy(n)
        of_group = (lambda values: digest(list(values))) if self.known else bag_digest
        few = pairs.filter(lambda kv: kv[1] % 3 == 0)
        options = {
            "reduceByKey": lambda: pairs.reduceByKey(operator.add, m),
            "reduceByKey max": lambda: pairs.reduceByKey(lambda a, b: max(a, b), m),
            "foldByKey": lambda: pairs.foldByKey(0, operator.add, m),
            "aggregateByKey to a pair": lambda: pairs.aggregateByKey(
                (0, 0), lambda a, v: (a[0] + v, a[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1]), m
            ).mapValues(digest),
            "aggregateByKey to a list": lambda: pairs.aggregateByKey(
                [], lambda a, v: join_lists(a, [v]), join_lists, m
            ).mapValues(of_group),
            "combineByKey": lambda: pairs.combineByKey(
                lambda v: (v, 1), lambda a, v: (a[0] + v, a[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1]), m
            ).mapValues(digest),
            "groupByKey": lambda: pairs.groupByKey(m).mapValues(of_group),
            "partitionBy": lambda: pairs.partitionBy(n).flatMapValues(lambda v: [v] * (v % 3)),
            "partitionBy a function": lambda: pairs.partitionBy(n, lambda k: -len(str(hash(k) == 0))),
            "join": lambda: few.join(other, m).mapValues(digest),
            "leftOuterJoin": lambda: few.leftOuterJoin(other, m).mapValues(digest),
            "rightOuterJoin": lambda: few.rightOuterJoin(other, m).mapValues(digest),
            "fullOuterJoin": lambda: few.fullOuterJoin(other, m).mapValues(digest),
            "cogroup": lambda: pairs.cogroup(other, m).mapValues(lambda groups: digest(list(map(of_group, groups)))),
            "subtractByKey": lambda: pairs.subtractByKey(other, m),
        }
        if self.known == LAYOUT:
            options["foldByKey from one"] = lambda: pairs.foldByKey(1, operator.add, m)
            options["reduceByKey out of order"] = lambda: pairs.reduceByKey(lambda a, b: (2 * a - b) % 1009, m)
        if key in KEYS.values():
            ascending = self.random.random() < 0.5
            options["sort within"] = lambda: pairs.repartitionAndSortWithinPartitions(n, ascending=ascending)
            options["sortByKey"] = lambda: (pairs + self.sc.parallelize([(key(0), 0)], 1)).sortByKey(ascending, m)
        result = self.pick(options)()
        if self.story[-1] == "sortByKey":
            self.lower(ORDER)
            self.stored = True
        else:
            self.shuffled()
        return result

    def action(self):
        rdd, n = self.rdd, self.count()
        options = {
            "count": rdd.count,
            "sum": rdd.sum,
            "top": lambda: rdd.top(n),
            "takeOrdered": lambda: rdd.takeOrdered(n, key=operator.neg),
            "countByValue": lambda: sorted(rdd.countByValue().items()),
            "histogram": lambda: rdd.histogram([0, 50, 100, 150]),
            "treeAggregate": lambda: rdd.treeAggregate(0, operator.add, operator.add),
        }
        if self.known >= ORDER:
            options["take"] = lambda: rdd.take(n * 3)
            options["top with ties"] = lambda: rdd.top(n * 2, key=lambda x: x % 5)
            options["countByValue in order"] = lambda: list(rdd.countByValue().items())
        if self.known == LAYOUT:
            options["fold"] = lambda: rdd.fold(1, lambda a, b: (3 * a + b) % 10007)
            options["sum of floats"] = lambda: rdd.map(lambda x: x / 7).fold(0, operator.add)
            options["stats"] = lambda: [float(figure) for figure in rdd.stats().asDict().values()]
            options["takeSample"] = lambda: rdd.takeSample(n % 2 == 0, n * 2, seed=n)
        return self.pick(options)()

    def run(self):
        for _ in range(self.random.randint(2, 4)):
            self.random.choice([self.narrow, self.narrow, self.rearrange, self.sets, self.keyed, self.keyed])()
        partitions = self.rdd.glom().collect()
        flat = [record for partition in partitions for record in partition]
        records = {LAYOUT: partitions, ORDER: flat, BAG: sorted(flat)}[self.known]
        return {"story": self.story, "partitions": len(partitions), "records": records, "action": repr(self.action())}
