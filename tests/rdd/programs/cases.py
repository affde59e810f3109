"""Corners of the API. PySpark and Thresher both run each case, and must give the same value or class of error.

A case takes the context and a folder of its own, which `files` has filled.
"""

import bz2
import gzip
import os
import sys
import zipfile
from dataclasses import dataclass
from decimal import Decimal
from operator import add

import pyspark
from pyspark import AccumulatorParam, SparkConf, SparkFiles, StorageLevel, TaskContext
from pyspark.sql import Row, SparkSession
from pyspark.statcounter import StatCounter

CASES = {}
NAN = float("nan")


def case(func):
    CASES[func.__name__] = func
    return func


def files(folder):
    contents = {
        "ends.txt": b"\xef\xbb\xbfone\r\ntwo\rthree\n\nfour\x0bstill\xe2\x80\xa8four\n\xff last",
        "numbers.txt": "".join(f"{n} {n * n}\n" for n in range(200)).encode(),
        "many/a.txt": b"a1\na2\n",
        "many/b.txt.gz": gzip.compress(b"b1\n") + gzip.compress(b"b2\n"),
        "many/c.txt.bz2": bz2.compress(b"c1\n"),
        "many/_hidden": b"no\n",
        "fixed.bin": bytes(range(24)),
    }
    for name, content in contents.items():
        os.makedirs(os.path.dirname(path := f"{folder}/{name}"), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)


def parts(folder):
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    return {name: (gzip.open if name.endswith(".gz") else open)(f"{folder}/{name}", "rb").read() for name in names}


def stop(*_):
    raise StopIteration


@case
def slices(sc, folder):
    inputs = [range(10), list(range(10)), "abcdefg", {"k": 1, "l": 2}, (n for n in range(3)), [], range(20, 0, -3)]
    return [sc.parallelize(c, 4).glom().collect() for c in inputs], sc.parallelize([0] * 5000, 3).glom().map(
        len
    ).collect()


@case
def default_counts(sc, folder):
    a, b = sc.parallelize([(1, 1)], 3), sc.parallelize([(1, 1)], 2)
    placed = a.partitionBy(5)
    rdds = [sc.emptyRDD(), sc.parallelize([]), a.join(b), placed.join(placed), placed.join(b), placed + placed, a + b]
    rdds += [a.cartesian(b), a.coalesce(9), a.distinct(), a.groupWith(b, b), sc.union([placed, placed]), a.subtract(b)]
    rdds += [placed.keys(), placed.filter(bool), placed.map(tuple, True), placed.sample(False, 1), placed.glom()]
    return [(rdd.getNumPartitions(), rdd.partitioner is None) for rdd in rdds], sc.defaultMinPartitions


@case
def cartesian_order(sc, folder):
    sides = [sc.parallelize("abcde", 2), sc.range(6, numSlices=1), sc.textFile(f"{folder}/ends.txt", 1)]
    large = sc.range(70_000, numSlices=1).cartesian(sc.range(3, numSlices=1))
    positions = large.zipWithUniqueId().map(lambda placed: placed[1] * (placed[0][0] + placed[0][1])).sum()
    return [left.cartesian(right).collect() for left in sides for right in sides], positions


@case
def no_partitions(sc, folder):
    none = sc.emptyRDD()
    some = sc.parallelize([(1, 2)], 1)
    return (
        none.collect(),
        none.sum(),
        none.take(2),
        none.isEmpty(),
        some.join(none).collect(),
    )


@case
def no_partitions_by_key(sc, folder):
    none = sc.emptyRDD()
    return none.reduceByKey(add).collect(), none.distinct().collect(), none.sortByKey().collect()


@case
def text_files(sc, folder):
    return (
        sc.textFile(f"{folder}/ends.txt").glom().collect(),
        sc.textFile(f"{folder}/ends.txt", 1, use_unicode=False).collect(),
        sc.textFile(f"{folder}/numbers.txt", 7).glom().map(len).collect(),
        sorted(sc.textFile(f"file://{folder}/many").collect()),
        sorted(sc.textFile(f"{folder}/many/[ab]*,{folder}/many/a.txt").collect()),
    )


@case
def other_files(sc, folder):
    def local(rdd):
        return sorted((name.replace(folder, ""), content) for name, content in rdd.collect())

    return (
        local(sc.wholeTextFiles(f"{folder}/many/[ab]*")),
        local(sc.binaryFiles(f"{folder}/fixed.bin")),
        sc.binaryRecords(f"{folder}/fixed.bin", 8).collect(),
    )


@case
def read_text(sc, folder):
    read = SparkSession(sc).read
    rows = read.text(f"{folder}/ends.txt").rdd
    return (
        rows.glom().collect(),
        rows.filter(lambda r: "o" in r.value).map(lambda r: (r["value"], len(r[0]))).collect(),
        read.text(f"{folder}/many/a.txt", wholetext=True).rdd.collect(),
    )


@case
def saving(sc, folder):
    records = sc.parallelize([("é", 1.0), None, b"raw", "text", [1, "a"], 1e16], 4)
    records.saveAsTextFile(f"{folder}/plain")
    records.saveAsTextFile(f"{folder}/zipped", "org.apache.hadoop.io.compress.GzipCodec")
    records.saveAsPickleFile(f"{folder}/pickles")
    return (
        parts(f"{folder}/plain"),
        parts(f"{folder}/zipped"),
        sorted(sc.pickleFile(f"{folder}/pickles").collect(), key=str),
    )


@case
def pickles(sc, folder):
    groups = sc.parallelize([("key", 1), ("key", 2)], 1).groupByKey()
    records = sc.parallelize([*(f"{n:0300}" for n in range(2000)), Row(name="Ada")], 2) + groups
    records.saveAsPickleFile(f"{folder}/out")
    return sc.pickleFile(f"{folder}/out").count()


@case
def closures_are_captured_when_handed_over(sc, folder):
    factor = 1
    scaled = sc.parallelize([1], 1).map(lambda x: x * factor)
    seen = []
    for factor in (2, 3):  # noqa: B007
        seen += [scaled.collect(), scaled.sum(), scaled.map(abs).collect()]
    for freeze in (lambda r: r.cache(), lambda r: r + r, lambda r: r.distinct(), lambda r: r.coalesce(1)):
        factor = 5
        frozen = freeze(sc.parallelize([1], 1).map(lambda x: x * factor))  # noqa: B023
        factor = 7
        seen.append(frozen.sum())
    return seen


@case
def tasks_and_caches_hold_copies(sc, folder):
    log = []
    lists = sc.parallelize([[1], [2]], 2).cache()
    sizes = lists.map(lambda xs: (xs.append(0), log.append(0), len(xs) + len(log))[2]).collect()
    lists.collect()[0].append(9)
    return sizes, log, lists.collect()


@case
def zero_values(sc, folder):
    numbers = sc.parallelize([1, 2, 3], 2)
    grow = lambda xs, x: xs.append(x) or xs  # noqa: E731
    by_parity = numbers.keyBy(lambda n: n % 2)
    return (
        numbers.fold(1, add),
        numbers.aggregate([], grow, grow),
        numbers.treeAggregate(1, add, add),
        sc.range(20, numSlices=7).map(str).treeReduce(add, 3),
        by_parity.aggregateByKey([], grow, add).collect(),
        by_parity.reduceByKeyLocally(add),
    )


@case
def laziness(sc, folder):
    def endless(_):
        while True:
            yield 1

    risky = sc.parallelize([1, 1, 0, 0], 2).map(lambda n: 1 // n)
    return risky.take(2), risky.first(), risky.isEmpty(), sc.range(1, numSlices=1).flatMap(endless).take(3)


@case
def extremes(sc, folder):
    mixed = sc.parallelize([1, 1.0, True, 0.5, 0, -0.0], 2)
    words = sc.parallelize(["bb", "a", "cc", "d"], 2)
    nans = sc.parallelize([1.0, NAN, 3.0, NAN, 2.0, 9.0], 2)
    return (
        mixed.max(),
        mixed.min(),
        words.max(len),
        words.min(len),
        words.max(),
        nans.max(),
        nans.min(abs),
        words.top(9),
    )


@case
def numbers(sc, folder):
    tenths = sc.range(1, 1000, numSlices=3).map(lambda n: n / 10)
    figures = [tenths.sum(), tenths.mean(), tenths.variance(), tenths.sampleStdev(), sc.parallelize([]).mean()]
    exact = [sc.parallelize([2**62] * 5, 1).sum(), sc.parallelize([Decimal("0.1")] * 3).sum()]
    return list(map(float, figures)), exact, str(sc.parallelize([1, 2, 4]).stats()), str(StatCounter([1.5, 2]).merge(7))


@case
def histograms(sc, folder):
    values = sc.parallelize([0, 1, None, NAN, 2.5, 7, 10, 10], 2)
    words = sc.parallelize(["ab", "b", "cz"], 1)
    histograms = [values.histogram(buckets) for buckets in (1, 3, [0, 2, 10], (0, 5, 10))]
    return histograms, words.histogram(("a", "b", "d")), words.histogram(1)


@case
def approximations(sc, folder):
    numbers = sc.range(10, numSlices=2)
    return numbers.countApprox(9000), float(numbers.sumApprox(9000)), float(numbers.meanApprox(9000))


@case
def pairs(sc, folder):
    triples = sc.parallelize([("a", 1, "x"), ("b", 2, "y")], 1)
    lists = sc.parallelize([["b", 1], ["a", 2], ["b", 3]], 2)
    return (
        triples.values().collect(),
        triples.mapValues(str).collect(),
        triples.join(lists).collect(),
        lists.reduceByKey(add).collect(),
        lists.sortByKey(numPartitions=1).collect(),
        lists.sortByKey().collect(),
        lists.collectAsMap(),
        lists.countByKey(),
        lists.partitionBy(3).lookup("b"),
        lists.sampleByKey(False, {"a": 0.5, "b": 0.7}, 3).collect(),
        lists.sampleByKey(True, {"a": 25, "b": 1.5}, 3).count(),
    )


@case
def groups(sc, folder):
    ((_, group),) = sc.parallelize([(1, "a"), (1, "b")]).groupByKey().collect()
    return list(group), list(group), len(group), bool(group), group.data, "a" in group


@case
def classes_as_records(sc, folder):
    @dataclass(frozen=True, order=True)
    class Item:
        name: str

    items = sc.parallelize("abca").map(Item)
    counts = items.map(lambda item: (item, 1)).reduceByKey(add).sortByKey().collect()
    return [(item.name, count, isinstance(item, Item)) for item, count in counts]


@case
def rows(sc, folder):
    row = Row(name="Ada", born=1815, more=[Row(a=1)])
    (back,) = sc.parallelize([row], 1).collect()
    return (
        back,
        back.asDict(True),
        back.born,
        back[:2],
        "name" in back,
        Row("x", "y")(1, 2),
        Row(1, 2),
        Row(a=1) == (1,),
    )


@case
def accumulators(sc, folder):
    class Sets(AccumulatorParam):
        def zero(self, value):
            return set()

        def addInPlace(self, a, b):
            return a | b

    count, seen = sc.accumulator(10), sc.accumulator({0}, Sets())
    counted = sc.range(4, numSlices=2).map(lambda n: (count.add(1), seen.add({n}), (n, n))[2])
    totals = []
    shuffled = counted.partitionBy(2)
    for action in (counted.count, counted.count, shuffled.count, shuffled.count):
        action()
        totals.append(count.value)
    counted.cache().count()
    counted.count()
    count += 100
    return totals, count.value, seen.value, str(count)


@case
def broadcasts(sc, folder):
    table = {"a": 1}
    shared = sc.broadcast(table)
    table["a"] = 2
    look_up = sc.parallelize("a", 1).map(lambda key: shared.value[key])
    before = look_up.sum()
    shared.unpersist()
    return before, look_up.sum(), shared.value


@case
def persistence(sc, folder):
    rdd = sc.range(3).map(abs)
    levels = [repr(rdd.getStorageLevel()), str(rdd.cache().getStorageLevel()), rdd.is_cached, rdd.unpersist().is_cached]
    sc.setCheckpointDir(f"{folder}/checkpoints")
    placed = rdd.keyBy(str).partitionBy(2)
    placed.checkpoint()
    states = [placed.isCheckpointed(), placed.getCheckpointFile(), placed.collect(), placed.isCheckpointed()]
    rdd.localCheckpoint()
    states += [placed.glom().collect(), placed.partitioner is None, rdd.isLocallyCheckpointed(), rdd.count()]
    return levels, states, [f"{getattr(StorageLevel, name)!r}" for name in sorted(dir(StorageLevel)) if name.isupper()]


@case
def task_context(sc, folder):
    def describe(_):
        task = TaskContext.get()
        return task.partitionId(), task.attemptNumber(), task.getLocalProperty("colour"), task.cpus(), task.resources()

    sc.setLocalProperty("colour", "red")
    described = sc.range(2, numSlices=2).map(describe).collect()
    sc.setLocalProperty("colour", None)
    sc.addJobTag("a")
    tags = sc.getJobTags()
    sc.clearJobTags()
    return (
        described,
        TaskContext.get(),
        sc.getLocalProperty("colour"),
        tags,
        sc.runJob(sc.range(6, numSlices=3), list, [2]),
    )


@case
def side_files(sc, folder):
    with zipfile.ZipFile(f"{folder}/library.zip", "w") as library:
        library.writestr("zipped_module.py", "ANSWER = 42")
    with zipfile.ZipFile(f"{folder}/bundle.zip", "w") as bundle:
        bundle.writestr("inner/note.txt", "inside")
    sc.addFile(f"{folder}/many/a.txt")
    sc.addPyFile(f"{folder}/library.zip")
    sc.addArchive(f"{folder}/bundle.zip#unpacked")

    def look(_):
        texts = [open(SparkFiles.get(name)).read() for name in ("a.txt", "unpacked/inner/note.txt")]  # noqa: SIM115
        return texts, __import__("zipped_module").ANSWER

    return look(0), sc.range(1, numSlices=1).map(look).collect(), sorted(map(os.path.basename, sc.listFiles))


@case
def pipes(sc, folder):
    records = sc.parallelize(["a b", 3, "é\n", ("t", 1)], 2)
    return (
        records.pipe("cat").collect(),
        records.pipe("sh -c 'cat >/dev/null; echo $A$HOME'", {"A": "1"}).collect(),
        records.pipe("grep 3").collect(),
    )


@case
def settings(sc, folder):
    conf = SparkConf(False).setAppName("x").set("a", 1).setIfMissing("a", 2).setExecutorEnv("K", "v")
    return sorted(conf.getAll()), conf.get("b", "-"), conf.toDebugString(), sc.master, sc.version, pyspark.__version__


@case
def names(sc, folder):
    rdd = sc.range(1)
    return (
        rdd.name(),
        rdd.setName("n").name(),
        rdd.context is sc,
        rdd.getResourceProfile(),
        sc.pythonExec == sys.executable,
    )


def destroyed(sc):
    shared = sc.broadcast(1)
    shared.destroy()
    return sc.range(1).map(lambda _: shared.value)


def reading_accumulator(sc):
    total = sc.accumulator(0)
    return sc.range(1).map(lambda _: total.value)


ERRORS = {
    "first of nothing": lambda sc, _: sc.parallelize([]).first(),
    "reduce of nothing": lambda sc, _: sc.parallelize([]).reduce(add),
    "max of nothing": lambda sc, _: sc.parallelize([]).max(key=abs),
    "histogram of nothing": lambda sc, _: sc.parallelize([]).histogram(2),
    "unsorted buckets": lambda sc, _: sc.range(3).histogram([2, 1]),
    "error in a task": lambda sc, _: sc.range(1).map(lambda n: 1 / n).count(),
    "error in the last merge": lambda sc, _: sc.parallelize([1, "a"], 2).reduce(add),
    "StopIteration in map": lambda sc, _: sc.range(1).map(stop).count(),
    "StopIteration in the last merge": lambda sc, _: sc.range(2, numSlices=2).reduce(stop),
    "list as a key": lambda sc, _: sc.parallelize([([1], 1)], 1).groupByKey().count(),
    "no pair": lambda sc, _: sc.parallelize([(1, 2, 3)], 1).reduceByKey(add).count(),
    "zip of unequal counts": lambda sc, _: sc.range(2, numSlices=1).zip(sc.range(2, numSlices=2)),
    "zip of unequal lengths": lambda sc, _: sc.range(2, numSlices=1).zip(sc.range(3, numSlices=1)).count(),
    "context in a closure": lambda sc, _: sc.range(1).map(lambda _: sc).count(),
    "lock in a closure": lambda sc, _: sc.range(1).map(lambda _, lock=__import__("_thread").allocate_lock(): 1).count(),  # noqa: B008
    "second context": lambda sc, _: type(sc)(),
    "missing input": lambda sc, folder: sc.textFile(f"{folder}/absent").count(),
    "existing output": lambda sc, folder: sc.range(1).saveAsTextFile(folder),
    "negative fraction": lambda sc, _: sc.range(1).sample(False, -1),
    "no slices": lambda sc, _: sc.parallelize([1], -1).count(),
    "changing a level": lambda sc, _: sc.range(1).cache().persist(StorageLevel.DISK_ONLY),
    "accumulator of a list": lambda sc, _: sc.accumulator([]),
    "reading an accumulator": lambda sc, _: reading_accumulator(sc).count(),
    "destroyed broadcast": lambda sc, _: destroyed(sc).count(),
    "failing command": lambda sc, _: sc.range(1).pipe("false", checkCode=True).count(),
    "missing field": lambda sc, _: Row(a=1)["b"],
    "adding a list": lambda sc, _: sc.range(1) + [1],  # noqa: RUF005
}
