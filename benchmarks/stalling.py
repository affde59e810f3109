"""Requests by status, with one task whose first attempt sleeps for as many seconds as the second argument says."""

import json
import sys
import time

from pyspark import SparkContext, TaskContext

STALL = float(sys.argv[2])


def stall(partition, lines):
    if partition == 2 and TaskContext.get().attemptNumber() == 0:
        time.sleep(STALL)
    return lines


sc = SparkContext(appName="stalling")
events = sc.textFile(f"{sys.argv[1]}/events", 4).mapPartitionsWithIndex(stall).map(json.loads)
print(sorted(events.map(lambda event: (event["status"], 1)).reduceByKey(lambda a, b: a + b).collect()))
