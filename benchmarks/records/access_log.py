"""A web server's log parsed into Rows, cached, and queried four ways."""

import re
import sys
from datetime import datetime

from pyspark import SparkContext
from pyspark.sql import Row

LOG_PATTERN = r'^(\S+) (\S+) (\S+) \[([\w:/]+\s[+\-]\d{4})\] "(\S+) (\S+)\s*(\S*)" (\d{3}) (\S+)'


def parse_line(line):
    match = re.search(LOG_PATTERN, line)
    if match is None:
        return None
    size = match.group(9)
    return Row(
        host=match.group(1),
        client=match.group(2),
        user=match.group(3),
        time=datetime.strptime(match.group(4), "%d/%b/%Y:%H:%M:%S %z"),
        method=match.group(5),
        endpoint=match.group(6),
        protocol=match.group(7),
        status=int(match.group(8)),
        size=0 if size == "-" else int(size),
    )


sc = SparkContext(appName="access log")
logs = sc.textFile(f"{sys.argv[1]}/access").map(parse_line).filter(lambda log: log is not None).cache()

sizes = logs.map(lambda log: log.size)
print("bytes:", sizes.reduce(lambda a, b: a + b) // sizes.count(), sizes.max())

print("statuses:", sorted(logs.map(lambda log: (log.status, 1)).reduceByKey(lambda a, b: a + b).collect()))

not_found = logs.filter(lambda log: log.status == 404).map(lambda log: (log.endpoint, 1))
print("not found:", not_found.reduceByKey(lambda a, b: a + b).takeOrdered(10, key=lambda pair: (-pair[1], pair[0])))

visitors = logs.map(lambda log: (log.time.date(), log.host)).distinct()
print("hosts by day:", sorted(visitors.countByKey().items()))
