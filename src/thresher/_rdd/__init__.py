"""PySpark's RDD programming model, as a thin layer that builds plans.

`RDD` is one class written in layers, each a file on one subject: lineage, persistence, narrow, keyed, actions,
numeric, output. What runs in workers is in passes, sinks, sampling and sources.
"""
