"""SQL to an RDD and back: how the large sales are spread over sizes, in each month."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("large sales").getOrCreate()
spark.read.parquet(f"{sys.argv[1]}/sales_parquet").createOrReplaceTempView("sales")
large = spark.sql("select day, units * cents total from sales where units > 2")
sized = large.rdd.map(lambda sale: (sale.day.split("-")[1], len(str(sale.total)))).toDF(["month", "digits"])
sized.groupBy("month", "digits").count().sort("month", "digits").coalesce(1).write.csv(sys.argv[2], header=True)
