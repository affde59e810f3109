"""No process passes twice the budget, whatever the records are made of."""

import os
import subprocess
import sys
import textwrap

import pytest
from support import cases

BUDGET_MB = 64
# Each program moves about this much, which is well past what may be held.
PRELUDE = """
import collections, operator, resource, sys
import thresher

MB = 192
sc = thresher.SparkContext("local[1]", conf=thresher.SparkConf().set("thresher.memory", sys.argv[1]))
nan = float("nan")

def numbers(count):
    return sc.range(count, numSlices=1)

def text(number, size=1 << 16):
    return "%08d" % number * (size // 8)

def last(a, b):
    return [a, b][1]

def keyed(make, count=16 * MB):
    return numbers(count).map(lambda i: (i, make(i)))

def combines(make):
    assert keyed(make).reduceByKey(last, 1).count() == 16 * MB

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10

held = 0
"""
ENDING = """
driver = peak() - held
sc.stop()
print(driver, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""

PROGRAMS = {
    "arrays": """
        import numpy
        combines(lambda i: numpy.ones(8192))
    """,
    "nested values": """
        combines(lambda i: {"a": {"b": [({"c": {"d": [[{"e": text(i)}]]}},)]}})
    """,
    "large values after small ones": """
        pairs = keyed(lambda i: {"v": i if i < 50_000 else text(i)}, 50_000 + 16 * MB)
        assert pairs.reduceByKey(last, 1).count() == 50_000 + 16 * MB
    """,
    "NaN keys in groups": """
        pairs = numbers(600_000).map(lambda i: (float("nan") if i % 4 else float(i), i))
        assert pairs.groupByKey(1).count() == 600_000
    """,
    "wide sort keys": """
        lines = sc.range(MB, numSlices=6).map(lambda i: text(i * 7 % MB, 1 << 20))
        assert lines.sortBy(str, numPartitions=3).map(lambda line: int(line[:8])).collect() == list(range(MB))
    """,
    "collect": """
        found = numbers(1024 * MB).map(lambda i: text(i, 400)).collect()
        assert found[::1000] == [text(i, 400) for i in range(0, 1024 * MB, 1000)]
        held = sum(map(sys.getsizeof, found)) + sys.getsizeof(found) >> 20
    """,
    "lifted calls that CPython makes": """
        assert numbers(MB * 4).map(lambda i: len(format(i, "0524288d"))).sum() == MB * 4 << 19
    """,
    "object arrays": """
        import numpy
        combines(lambda i: numpy.array([text(i), None], object))
    """,
    "buffers": """
        import array, io
        kinds = [bytearray, lambda data: array.array("b", data), io.BytesIO, lambda data: collections.deque([data])]
        for kind in kinds:
            combines(lambda i: kind(text(i).encode()))
    """,
    "slots": """
        class Document:
            __slots__ = ("body",)
            def __init__(self, body):
                self.body = body
        combines(lambda i: Document(text(i)))
    """,
    "one large item among many": """
        combines(lambda i: [0] * 37 + [text(i)] + [0] * 50)
    """,
    "large accumulators from small records": """
        create = lambda i: [i if i < 50_000 else text(i)]
        combined = keyed(int, 50_000 + 16 * MB).combineByKey(create, last, last, 1)
        assert combined.count() == 50_000 + 16 * MB
    """,
    "sets that grow late": """
        pairs = numbers(50_000 + 16 * MB).map(lambda i: (i % 500, i if i < 50_000 else text(i)))
        sets = pairs.aggregateByKey(set(), lambda held, value: held.add(value) or held, operator.ior, 1)
        assert sets.map(lambda pair: len(pair[1])).sum() == 50_000 + 16 * MB
    """,
    "NaN keys combined": """
        pairs = numbers(16 * MB).map(lambda i: ((float("nan"), "x"), {0: text(i)}))
        assert pairs.reduceByKey(last, 1).count() == 16 * MB
    """,
    "wide records in joins": """
        pairs = keyed(lambda i: text(i, 1 << 20), MB)
        assert pairs.join(keyed(int, MB), 1).count() == pairs.cogroup(keyed(int, MB), 1).count() == MB
    """,
    "wide records, distinct and cached": """
        assert numbers(MB).map(lambda i: text(i, 1 << 20)).distinct(1).cache().count() == MB
    """,
    "wide records from many maps": """
        lines = sc.range(MB, numSlices=MB // 4).map(lambda i: (i * 7 % MB, text(i, 1 << 20)))
        assert lines.sortByKey(numPartitions=2).keys().collect() == list(range(MB))
    """,
    "parallelize": """
        lines = [text(i) for i in range(8 * MB)]
        assert sc.parallelize(lines, 1).map(len).sum() == MB << 19
        held = MB
    """,
    "data frames": """
        import pandas
        frames = keyed(lambda i: pandas.DataFrame({"x": range(1 << 16)}) * 2.0, 2 * MB)
        assert frames.reduceByKey(last, 1).count() == 2 * MB
    """,
}
# What a worker takes to import a library is the program's own doing.
LIBRARY_MB = {"data frames": 100}


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="reads a peak that only Linux reports")
@pytest.mark.parametrize("name", list(PROGRAMS)[: cases(7, len(PROGRAMS))])
def test_peak_memory(name, tmp_path):
    (script := tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(PROGRAMS[name]) + ENDING)
    run = subprocess.run([sys.executable, script, f"{BUDGET_MB}m"], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    driver, worker = map(int, run.stdout.split())
    assert max(driver, worker) <= 2 * BUDGET_MB + LIBRARY_MB.get(name, 0)
