"""top_words with one generator function."""

import sys

from pyspark import SparkContext


def long_words(line):
    for word in line.strip().split(" "):
        if len(word) <= 4:
            continue
        yield word, 1


sc = SparkContext(appName="top words")
counts = sc.textFile(f"{sys.argv[1]}/text").flatMap(long_words).reduceByKey(lambda x, y: x + y)
print(sorted(((count, word) for word, count in counts.takeOrdered(15, key=lambda pair: -pair[1])), reverse=True))
