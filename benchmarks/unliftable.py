"""Orders by a checksum of their lines. The first function calls a library, and the reducer is no fold."""

import sys
import zlib

from pyspark import SparkContext

sc = SparkContext(appName="unliftable")
sums = sc.textFile(f"{sys.argv[1]}/orders").map(lambda line: divmod(zlib.crc32(line.encode()), 1 << 28))
print(sorted(sums.reduceByKey(lambda a, b: a ^ b).collect()))
