"""Text to a DataFrame to SQL: the ten items that sold best."""

import sys

from pyspark.sql import Row, SparkSession

spark = SparkSession.builder.appName("best sellers").getOrCreate()
fields = spark.sparkContext.textFile(f"{sys.argv[1]}/sales").map(lambda line: line.split(","))
sales = fields.map(lambda f: Row(store=f[2], item=f[3], units=int(f[4]), cents=int(f[5]))).toDF()
sales.createOrReplaceTempView("sales")
spark.sql(
    "select item, sum(units * cents) revenue, count(*) n from sales group by item order by 2 desc limit 10"
).show()
