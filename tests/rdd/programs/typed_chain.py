"""An editor follows a chain. mypy checks this file; it is never run."""

from collections import defaultdict
from typing import assert_type

from thresher import RDD, Broadcast, ResultIterable, SparkSession

spark = SparkSession.builder.appName("types").getOrCreate()
sc = spark.sparkContext
assert_type(sc.csvFile("in").map(len), RDD[int])

words = sc.textFile("in").flatMap(lambda line: line.split())
counts = words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b).cache()
assert_type(counts, RDD[tuple[str, int]])
assert_type(counts.mapValues(float).values().collect(), list[float])
assert_type(counts.collectAsMap(), dict[str, int])
assert_type(counts.sortByKey().keys().first(), str)
assert_type(counts.leftOuterJoin(words.keyBy(str.lower)), RDD[tuple[str, tuple[int, str | None]]])
assert_type(words.groupBy(len), RDD[tuple[int, ResultIterable[str]]])
assert_type(words.zipWithIndex().countByKey(), defaultdict[str, int])
assert_type(sc.parallelize([1.5]).reduce(lambda a, b: a * b), float)
assert_type(sc.broadcast({"a": 1}), Broadcast[dict[str, int]])
