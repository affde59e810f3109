"""usage: with_modes.py MODE FORMAT OUTPUT   Saves new numbers, made from those in the output if it has to exist."""

import sys

from pyspark import SparkConf, SparkContext

mode, format, output = sys.argv[1:]
sc = SparkContext(conf=SparkConf().set("spark.hadoop.validateOutputSpecs", str(mode != "merge")))
if mode in ("error", "ignore"):
    numbers = sc.range(6, numSlices=2)
elif format == "text":
    numbers = sc.textFile(output).map(int)
else:
    numbers = getattr(sc, f"{format}File")(output).map(lambda row: int(row["n"]))
numbers = numbers.map(lambda number: number + 100).repartition(2)
if format == "text":
    numbers.saveAsTextFile(output, mode="error" if mode == "merge" else mode)
else:
    rows = numbers.map(lambda number: {"day": 1 + number % 3, "n": number})
    getattr(rows, f"saveAs{format.title()}File")(output, mode=mode, partitionBy="day")
