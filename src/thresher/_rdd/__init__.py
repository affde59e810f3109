"""PySpark's RDD programming model, as a thin layer that builds plans.

`RDD` is one class written in layers, each a file on one subject: lineage, persistence, narrow, keyed, actions,
numeric, output. So is `SparkContext`: job_control, inputs, context. What runs in workers is in passes, sinks,
pairing, dealing, sampling, sources and pickle_files.
"""
