"""What a fault costs, in seconds from start to exit, with the answers checked. Linux only.

killed   a busy worker gets SIGKILL in the middle third of each workload
frozen   it gets SIGSTOP instead, and backups are on
stalled  one task sleeps for 60 s, and backups are on
stopped  the driver gets SIGINT or SIGTERM halfway; the longest time from then to the end of its last process

example:
  python benchmarks/faults.py data --faults killed,stalled
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from race import OUT, Digest, Entrant, race, run_once, same_lines
from run import HERE, digest_of, thresher

BACKUPS = ["--conf", "spark.speculation=true"]
STALL_SECONDS = 60


def strike_worker(after: float, number: int) -> None:
    """Waits for this process to start a driver, then for `after` seconds, then for a worker to be running."""
    while not (drivers := psutil.Process().children()):
        time.sleep(0.001)
    time.sleep(after)
    while drivers[0].is_running():
        for helper in drivers[0].children():
            for worker in helper.children():
                if worker.status() == psutil.STATUS_RUNNING:
                    worker.send_signal(number)
                    return
    sys.exit("the job ended before it could be disturbed")


def compare(entrant: Entrant, digest: Digest, number: int, runs: int) -> dict[str, float]:
    """The cost depends on how far the victim's task had got, so runs are struck at different times and averaged."""
    clean, disturbed = [], []
    for turn in range(runs):
        seconds, expected = run_once(entrant, digest)
        clean.append(seconds)
        with ThreadPoolExecutor(1) as pool:
            strike = pool.submit(strike_worker, seconds * (1 + (turn + 0.5) / runs) / 3, number)
            seconds, answer = run_once(entrant, digest)
            strike.result()
        if answer != expected:
            sys.exit("a fault changed the answer")
        disturbed.append(seconds)
    return cost(statistics.mean(clean), statistics.mean(disturbed))


def cost(clean: float, disturbed: float) -> dict[str, float]:
    return {
        "clean": round(clean, 2),
        "disturbed": round(disturbed, 2),
        "extra seconds": round(disturbed - clean, 2),
        "extra percent": round(100 * (disturbed / clean - 1)),
    }


def killed(program: Path, data: Path, runs: int) -> dict[str, float]:
    return compare(thresher("submit", program, data, OUT), digest_of(program), signal.SIGKILL, runs)


def frozen(program: Path, data: Path, runs: int) -> dict[str, float]:
    return compare(thresher("submit", *BACKUPS, program, data, OUT), digest_of(program), signal.SIGSTOP, runs)


def stalled(program: Path, data: Path, runs: int) -> dict[str, float]:
    stalls = {"clean": 0, "disturbed": STALL_SECONDS}
    entrants = {name: thresher("submit", *BACKUPS, program, data, str(stall)) for name, stall in stalls.items()}
    return cost(**race(entrants, same_lines, runs))


def stopped(program: Path, data: Path, runs: int) -> dict[str, float]:
    entrant = thresher("submit", program, data, OUT)
    seconds, _ = run_once(entrant, digest_of(program))
    return {
        number.name: round(max(time_to_stop(entrant, seconds / 2, number) for _ in range(runs)), 2)
        for number in (signal.SIGINT, signal.SIGTERM)
    }


def time_to_stop(entrant: Entrant, after: float, number: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(word).replace(OUT, f"{scratch}/out") for word in entrant.command]
        driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(after)
        descendants = driver.children(recursive=True)
        start = time.perf_counter()
        driver.send_signal(number)
        if not driver.wait():
            sys.exit(f"the job was not stopped by {number!r}")
        psutil.wait_procs(descendants)
        return time.perf_counter() - start


FAULTS: dict[str, Callable[[Path, Path, int], dict[str, float]]] = {
    fault.__name__: fault for fault in (killed, frozen, stalled, stopped)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--faults", default=",".join(FAULTS), help="default: %(default)s")
    parser.add_argument("--jobs", help="only these workloads, separated by commas")
    parser.add_argument("--runs", type=int, default=3, help="of each job (default: %(default)s)")
    options = parser.parse_args()
    workloads = [p for p in sorted(HERE.glob("programs/*.py")) if not options.jobs or p.stem in options.jobs.split(",")]
    for fault in options.faults.split(","):
        for program in [HERE / "stalling.py"] if fault == "stalled" else workloads:
            figures = FAULTS[fault](program, options.data.resolve(), options.runs)
            print(json.dumps({"fault": fault, "job": program.stem, **figures}), flush=True)


if __name__ == "__main__":
    main()
