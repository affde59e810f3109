"""The ten commonest words of some text.

thresher submit top_words.py INPUT
"""

import sys

from pyspark import SparkContext

sc = SparkContext(appName="top words")
counts = (
    sc.textFile(sys.argv[1])
    .flatMap(lambda line: line.lower().split())
    .map(lambda word: (word, 1))
    .reduceByKey(lambda a, b: a + b)
)
for word, count in counts.takeOrdered(10, key=lambda pair: (-pair[1], pair[0])):
    print(count, word)
