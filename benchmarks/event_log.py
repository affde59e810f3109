"""What the event log costs a short workload, and the smallest jobs, where it weighs the most.

    python benchmarks/event_log.py DATA [--runs N]

Runs with and without it take turns. The difference is within the noise of one run, so it takes many.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent


def seconds(program: Path, data: Path, history: str, logged: bool) -> float:
    settings = "--conf", f"thresher.history.dir={history}", "--conf", f"spark.eventLog.enabled={logged}"
    command = [sys.executable, "-m", "thresher", "submit", *settings, program, data]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--runs", type=int, default=100, help="of each program, each way (default: 100)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as history:
        for number in range(200):  # a full history, so that every run has one log to prune
            Path(history, f"app-{number}.jsonl").write_text("\n")
        for program in [HERE / "programs/revenue_join.py", *sorted(HERE.glob("small/*.py"))]:
            pairs = []
            for turn in range(options.runs):
                order = (True, False) if turn % 2 else (False, True)
                pairs.append({logged: seconds(program, options.data, history, logged) for logged in order})
            base = statistics.median(pair[False] for pair in pairs)
            cost = statistics.median(pair[True] - pair[False] for pair in pairs)
            print(f"{program.stem}: {base * 1000:.0f} ms, and {cost * 1000:+.1f} ms ({cost / base:+.1%}) with the log")


if __name__ == "__main__":
    main()
