"""DataFrames and SQL, as a bridge to Sail behind PySpark's own client.

Every DataFrame starts as an RDD of Rows with a schema (`frames`), read and written by the engine itself (`tasks`). Only
when it is transformed or queried does `sail` start, and then rows cross in both directions as Parquet in scratch space.
Modules that import `pyspark` need `_compat.pyspark.client.load` to have been called.
"""
