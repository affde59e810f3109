"""json_logs with one function, and no regular expression."""

import json
import sys

from pyspark import SparkContext


def traffic(line):
    try:
        event = json.loads(line)
    except ValueError:
        return []
    if event.get("status") != 200:
        return []
    return [(event["url"].split("/")[1], (1, event.get("bytes", 0)))]


def merge(left, right):
    hits, sent = left
    more_hits, more_sent = right
    return hits + more_hits, sent + more_sent


sc = SparkContext(appName="json logs")
print(sorted(sc.textFile(f"{sys.argv[1]}/events").flatMap(traffic).reduceByKey(merge).collect()))
