"""What sampling tasks' stacks costs, in processor time.

    python benchmarks/sampler.py [--runs N]

Runs with and without it take turns, with a worker on every core. Each worker reports the time of all its threads.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from operator import add

from thresher import RDD, SparkConf, SparkContext


def checksum(n: int) -> int:
    return sum(hash(str(n + i)) for i in range(20))


WORKLOADS: dict[str, Callable[[RDD[int]], object]] = {
    "python": lambda numbers: numbers.filter(lambda n: n % 100 == 0).map(checksum).count(),
    "kernels": lambda numbers: numbers.map(lambda n: (str(n % 1000), 1)).reduceByKey(add).count(),
    "sort": lambda numbers: numbers.filter(lambda n: n % 3 == 0).sortBy(lambda n: n * 7919 % 1000003).count(),
}


def clocks(sc: SparkContext) -> tuple[float, float]:
    """Processor seconds so far: of the driver and the workers, and of the workers' threads that run no task."""

    def read(_: int) -> tuple[float, float]:
        time.sleep(0.1)  # so that each worker gets one of these tasks
        return time.process_time(), time.process_time() - time.thread_time()

    workers = sc.range(sc.defaultParallelism).map(read).collect()
    return time.process_time() + sum(each[0] for each in workers), sum(each[1] for each in workers)


def measure(name: str, history: str, sampled: bool) -> tuple[float, float]:
    conf = SparkConf().set("thresher.history.dir", history).set("thresher.profile", str(sampled))
    with SparkContext(conf=conf) as sc:
        before = clocks(sc)
        WORKLOADS[name](sc.range(12_000_000 * sc.defaultParallelism))
        after = clocks(sc)
    return after[0] - before[0], after[1] - before[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=30, help="of each workload, each way (default: 30)")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as history:
        for name in WORKLOADS:
            orders = [(True, False) if turn % 2 else (False, True) for turn in range(runs)]
            pairs = [{sampled: measure(name, history, sampled) for sampled in order} for order in orders]
            base = statistics.median(pair[False][0] for pair in pairs)
            whole, own = (statistics.median(pair[True][i] - pair[False][i] for pair in pairs) for i in (0, 1))
            print(f"{name}: {base:.2f} s, and {whole / base:+.1%} with sampling; its own thread took {own / base:.1%}")


if __name__ == "__main__":
    main()
