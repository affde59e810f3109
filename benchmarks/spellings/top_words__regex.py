"""top_words with a regular expression and a comprehension."""

import re
import sys

from pyspark import SparkContext

sc = SparkContext(appName="top words")
top = (
    sc.textFile(f"{sys.argv[1]}/text")
    .flatMap(lambda line: [(word, 1) for word in re.findall(r"\w+", line) if len(word) > 4])
    .reduceByKey(lambda total, count: total + count)
    .map(lambda pair: pair[::-1])
    .top(15)
)
print(top)
