"""top_words with named callables in place of lambdas."""

import sys
from operator import add, itemgetter

from pyspark import SparkContext

SHORTEST = 5

sc = SparkContext(appName="top words")
words = sc.textFile(f"{sys.argv[1]}/text").flatMap(str.split).filter(lambda word: not len(word) < SHORTEST)
counts = words.map(lambda word: (word, 1)).reduceByKey(add)
top = counts.map(itemgetter(1, 0)).sortBy(itemgetter(0), ascending=False).take(15)
print(sorted(top, reverse=True))
