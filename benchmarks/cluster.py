"""Times the workloads on two one-core Ray nodes beside local mode, and measures fetching from one node to another.

The nodes are on this machine, so the figures show Ray's overhead and say nothing of a real network.

example:
  scripts/loopback-only python benchmarks/cluster.py data
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from race import OUT, Entrant, run_once
from run import HERE, THRESHER, digest_of

from thresher import SparkConf, SparkContext

sys.path.append(str(HERE.parent / "tests"))
from support.ray_cluster import RayCluster

_FETCHED_BYTES = 256 << 20
_PIECE_BYTES = 64 << 10


def timed(program: Path, data: Path, master: str, environment: Mapping[str, str]) -> tuple[float, float, str]:
    """Seconds from start to exit, seconds from the first attempt to the end of the last job, and the answer."""
    with tempfile.TemporaryDirectory() as history:
        command = [THRESHER, "submit", "--master", master, "--conf", f"thresher.history.dir={history}"]
        whole, answer = run_once(Entrant([*command, program, data, OUT], environment), digest_of(program))
        events = [json.loads(line) for log in Path(history).glob("*.jsonl") for line in log.read_text().splitlines()]
    started = min(event["time"] for event in events if event["event"] == "attempt_started")
    ended = max(event["time"] for event in events if event["event"] == "job_ended")
    return whole, ended - started, answer


def workload(program: Path, data: Path, cluster: RayCluster, runs: int) -> dict[str, float]:
    times: dict[str, list[float]] = {"local": [], "ray": [], "local start and exit": [], "ray start and exit": []}
    answers = set()
    for _ in range(runs):
        for name, master in ("local", "local[2]"), ("ray", cluster.master):
            whole, working, answer = timed(program, data, master, cluster.environment)
            times[name].append(working)
            times[f"{name} start and exit"].append(whole - working)
            answers.add(answer)
    if len(answers) > 1:
        sys.exit(f"different answers from {program.stem}")
    return {name: round(statistics.median(seconds), 3) for name, seconds in times.items()}


def fetch_rates(data: Path, master: str, runs: int) -> dict[str, int]:
    """Megabytes a second at which a reducer reads a shuffle that lies wholly on the other node."""

    def pieces(kind: str) -> Iterator[tuple[int, bytes]]:
        logs = next(data.glob("events/*")).read_bytes()
        for number in range(2 * _FETCHED_BYTES // _PIECE_BYTES):
            start = number * _PIECE_BYTES % (len(logs) - _PIECE_BYTES)
            yield number % 2, os.urandom(_PIECE_BYTES) if kind == "random" else logs[start : start + _PIECE_BYTES]

    def rate(pairs: Iterator[tuple[int, bytes]]) -> list[float]:
        start = time.perf_counter()
        return [sum(len(piece) for _, piece in pairs) / 1e6 / (time.perf_counter() - start)]

    rates = {}
    with SparkContext(conf=SparkConf().setMaster(master).set("spark.locality.wait", "0")) as sc:
        for kind in "random", "logs":
            # One map, and two reducers at once. The slower is the one that is not beside the map's file.
            reducers = sc.parallelize([kind], 1).flatMap(pieces).partitionBy(2).mapPartitions(rate)
            reducers.count()
            rates[kind] = round(statistics.median(min(reducers.collect()) for _ in range(runs)))
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--jobs", help="only these, separated by commas; `fetch` is the last")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    programs = {program.stem: program for program in sorted(HERE.glob("programs/*.py"))}
    jobs = options.jobs.split(",") if options.jobs else [*programs, "fetch"]
    with RayCluster(2, object_store_memory=500 << 20) as cluster:
        ratios = []
        for job in filter(programs.__contains__, jobs):
            seconds = workload(programs[job], options.data.resolve(), cluster, options.runs)
            ratios.append(seconds["ray"] / seconds["local"])
            print(json.dumps({"job": job, **seconds}), flush=True)
        if ratios:
            print(json.dumps({"times as long as local": round(statistics.geometric_mean(ratios), 2)}), flush=True)
        if "fetch" in jobs:
            os.environ.clear()
            os.environ.update(cluster.environment)
            print(json.dumps({"fetch MB/s": fetch_rates(options.data.resolve(), cluster.master, options.runs)}))


if __name__ == "__main__":
    main()
