"""A sum by key from a table, read by its reader or parsed by hand: table_sum.py DATA FORM."""

import json
import sys
from operator import add

from thresher import SparkContext

data, form = sys.argv[1:]
sc = SparkContext(appName="table sum")
if form == "csv":
    pairs = sc.csvFile(f"{data}/sales_csv").map(lambda sale: (sale["store"], int(sale["cents"])))
elif form == "json":
    pairs = sc.jsonFile(f"{data}/sales_json").map(lambda sale: (sale["store"], sale["cents"]))
elif form == "parquet":
    pairs = sc.parquetFile(f"{data}/sales_parquet").map(lambda sale: (sale["store"], sale["cents"]))
elif form == "csv_text":
    pairs = sc.textFile(f"{data}/sales").map(lambda line: line.split(",")).map(lambda sale: (sale[2], int(sale[5])))
else:
    pairs = sc.textFile(f"{data}/sales_json").map(json.loads).map(lambda sale: (sale["store"], sale["cents"]))
print(sorted(pairs.reduceByKey(add).collect()))
