"""Peak resident memory and time at `--memory 256m`, with 1,024 open files allowed. Linux only.

example:
  python benchmarks/memory.py data data-at-scale-10
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
THRESHER = Path(sys.executable).with_name("thresher")


def family_peaks(pid: int) -> dict[int, int]:
    """The highest resident size so far, in kB, of a process and of each of its descendants."""
    peaks = {}
    try:
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                peaks |= family_peaks(int(child))
    except (FileNotFoundError, ProcessLookupError):
        pass  # it has just exited
    return peaks


def evict(data: Path) -> None:
    """So that every scale reads its input from disk, whatever happened to be in the page cache."""
    os.sync()
    for path in data.glob("*/*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(program: Path, data: Path) -> dict[str, float]:
    evict(data)
    with tempfile.TemporaryDirectory() as scratch:
        command = [THRESHER, "submit", "--master", "local[2]", "--memory", "256m", program, data, Path(scratch, "out")]
        peaks: dict[int, int] = {}
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                peaks |= family_peaks(driver.pid)
                time.sleep(0.02)
        seconds = time.perf_counter() - start
    if driver.returncode:
        sys.exit(f"{program.stem} failed")
    megabytes = {pid: round(peak * 1024 / 1e6) for pid, peak in peaks.items()}
    return {"seconds": round(seconds, 2), "driver MB": megabytes.pop(driver.pid), "worker MB": max(megabytes.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path, help="folders that make_data.py wrote")
    parser.add_argument("--jobs", help="only these jobs, separated by commas")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    for folder, inputs in ("programs", options.data), ("large", options.data[:1]):
        for program in sorted(HERE.glob(f"{folder}/*.py")):
            if not options.jobs or program.stem in options.jobs.split(","):
                for data in inputs:
                    print(json.dumps({"job": program.stem, "data": data.name, **measure(program, data)}), flush=True)


if __name__ == "__main__":
    main()
