"""Parquet to an RDD and back: the revenue of each store and month."""

import sys

from pyspark.sql import Row, SparkSession

spark = SparkSession.builder.appName("monthly revenue").getOrCreate()
sales = spark.read.parquet(f"{sys.argv[1]}/sales_parquet").rdd
totals = sales.map(lambda sale: ((sale.store, sale.day[:7]), sale.units * sale.cents)).reduceByKey(lambda a, b: a + b)
totals.map(lambda pair: Row(store=pair[0][0], month=pair[0][1], cents=pair[1])).toDF().write.parquet(
    f"{sys.argv[2]}-table"
)
print(sorted(spark.read.parquet(f"{sys.argv[2]}-table").collect()))
