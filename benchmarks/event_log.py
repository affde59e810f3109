"""What the event log costs the smallest jobs, where it weighs the most.

    python benchmarks/event_log.py [--runs N]

Runs with and without it take turns. The difference is within the noise of one run, so it takes many.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(program: Path, history: str, logged: bool) -> float:
    settings = "--conf", f"thresher.history.dir={history}", "--conf", f"spark.eventLog.enabled={logged}"
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "thresher", "submit", *settings, program], check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100, help="of each program, each way (default: 100)")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as history:
        for number in range(200):  # a full history, so that every run has one log to prune
            Path(history, f"app-{number}.jsonl").write_text("\n")
        for program in sorted(Path(__file__).with_name("small").glob("*.py")):
            pairs = []
            for turn in range(runs):
                order = (True, False) if turn % 2 else (False, True)
                pairs.append({logged: seconds(program, history, logged) for logged in order})
            base = statistics.median(pair[False] for pair in pairs)
            cost = statistics.median(pair[True] - pair[False] for pair in pairs)
            print(f"{program.stem}: {base * 1000:.0f} ms, and {cost * 1000:+.1f} ms ({cost / base:+.1%}) with the log")


if __name__ == "__main__":
    main()
