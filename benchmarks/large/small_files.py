"""Twenty thousand small input files."""

import sys
from operator import add
from pathlib import Path

from pyspark import SparkContext

FILES = 20_000

folder = Path(sys.argv[2])
folder.mkdir()
for number in range(FILES):
    (folder / f"{number}.txt").write_text(f"every file\nword{number % 100}\n")

sc = SparkContext(appName="small files")
counts = sc.textFile(str(folder)).flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add).collectAsMap()
assert counts == {"every": FILES, "file": FILES, **{f"word{n}": FILES // 100 for n in range(100)}}
