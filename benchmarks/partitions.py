"""What partitions cost: the same records in few of them and in many."""

import argparse
import itertools
import operator
import random
import resource
import tempfile
import time
from pathlib import Path

from thresher import SparkContext

RECORDS, KEYS = 4_000_000, 1_000_003
LINES = 1_000_000


def reduce(sc, partitions, _):
    pairs = sc.range(RECORDS, numSlices=partitions).map(lambda n: (n % 1_000_003, 1))
    assert pairs.reduceByKey(operator.add, partitions).count() == KEYS


def sort(sc, partitions, _):
    assert sc.range(RECORDS, numSlices=partitions).sortBy(lambda n: n * 7919 % 1_000_003).count() == RECORDS


def words(sc, _, folder):
    pairs = sc.textFile(str(folder)).flatMap(lambda line: line.split()).map(lambda word: (word, 1))
    assert pairs.reduceByKey(lambda a, b: a + b).map(lambda pair: pair[1]).sum() == 10 * LINES


def closure(sc, partitions, _):
    """The paths of a random graph. Each round doubles the partitions, to 65,534."""
    draw, edges = random.Random(42), set()
    while len(edges) < 200:
        if len(set(edge := (draw.randrange(100), draw.randrange(100)))) == 2:
            edges.add(edge)
    paths = sc.parallelize(edges, partitions).cache()
    by_end, before = paths.map(lambda edge: (edge[1], edge[0])), 0
    while before != (before := paths.count()):
        paths = paths.union(paths.join(by_end).map(lambda pair: (pair[1][1], pair[1][0]))).distinct().cache()
    assert before == 6816


JOBS = {reduce: [20, 2000], sort: [20, 1000], words: [20, 20_000], closure: [2]}


def write_text(folder, files):
    draw, vocabulary = random.Random(0), [f"w{number}" for number in range(50_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    lines = [" ".join(draw.choices(vocabulary, cum_weights=weights, k=10)) + "\n" for _ in range(50_000)]
    for number in range(files):
        (folder / f"{number:05}.txt").write_text("".join(draw.choices(lines, k=LINES // files)))


def processor_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[job.__name__ for job in JOBS])
    chosen = parser.parse_args().jobs
    print(f"{'job':8} {'partitions':>10} {'seconds':>8} {'processor':>10}")
    for job, partitions in ((job, count) for job, counts in JOBS.items() if job.__name__ in chosen for count in counts):
        with tempfile.TemporaryDirectory() as folder:
            if job is words:
                write_text(Path(folder), partitions)
            used, began = processor_seconds(), time.perf_counter()
            with SparkContext("local[2]") as sc:
                job(sc, partitions, folder)
            seconds, used = time.perf_counter() - began, processor_seconds() - used
        print(f"{job.__name__:8} {partitions:10,} {seconds:8.2f} {used:10.2f}", flush=True)


if __name__ == "__main__":
    main()
