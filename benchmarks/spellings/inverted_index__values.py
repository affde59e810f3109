"""inverted_index with flatMapValues and mapValues."""

import sys

from pyspark import SparkContext

sc = SparkContext(appName="inverted index")
(
    sc.textFile(f"{sys.argv[1]}/documents")
    .map(lambda line: line.split("\t", 1))
    .flatMapValues(lambda body: {word.lower() for word in body.split()})
    .map(lambda pair: (pair[1], pair[0]))
    .groupByKey()
    .mapValues(sorted)
    .mapValues(",".join)
    .map(lambda entry: f"{entry[0]}\t{entry[1]}")
    .saveAsTextFile(sys.argv[2])
)
