"""PySpark's RDD programming model, as a thin layer that builds plans.

`api` has the classes that build plans on the driver, `tasks` the code that those plans run in workers, and `values` the
objects that programs hold on either side. Each imports only those after it.
"""
