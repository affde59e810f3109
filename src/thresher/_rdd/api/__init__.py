"""`RDD` and `SparkContext`, which exist only on the driver.

`RDD` has a file of methods for each subject: persistence, narrow, keyed, actions, numeric and output. Each extends
`lineage` and none of the others, whose methods it reaches through `self._whole`.
"""
