"""Running several engines on one job, turn by turn, and checking that their answers agree."""

import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

OUT = "{out}"


class Entrant(NamedTuple):
    """A command, in which `OUT` stands for a path that does not exist yet."""

    command: Sequence[str | Path]
    env: Mapping[str, str] = {}
    slow: bool = False  # takes long enough to be run only once


Digest = Callable[[bytes, list[Path]], bytes]


def same_lines(stdout: bytes, parts: list[Path]) -> bytes:
    """What was printed, and the lines saved in any order."""
    return stdout + b"\n".join(sorted(line for part in parts for line in part.read_bytes().splitlines()))


def same_order(stdout: bytes, parts: list[Path]) -> bytes:
    return stdout + b"".join(part.read_bytes() for part in parts)


def same_files(stdout: bytes, parts: list[Path]) -> bytes:
    return b"\0".join(part.name.encode() + part.read_bytes() for part in parts)


def run_once(entrant: Entrant, digest: Digest) -> tuple[float, str]:
    """Seconds from start to exit, and the answer's fingerprint."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        command = [str(word).replace(OUT, str(out)) for word in entrant.command]
        env = {**os.environ, "XDG_STATE_HOME": scratch, **entrant.env}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        os.sync()  # so that no run pays for writing out the one before
        start = time.perf_counter()
        done = subprocess.run(command, env=env, capture_output=True, stdin=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{done.stderr.decode(errors='replace')[-3000:]}\nfailed: {' '.join(command)}")
        parts = [out] if out.is_file() else sorted(out.glob("part-*"))
        return seconds, hashlib.sha256(digest(done.stdout, parts)).hexdigest()


def race(entrants: Mapping[str, Entrant], digest: Digest, runs: int) -> dict[str, float]:
    """The median seconds of each entrant. Exits if any run's answer differs from the first."""
    times: dict[str, list[float]] = {name: [] for name in entrants}
    answers: dict[str, str] = {}
    for turn in range(runs):
        for name, entrant in entrants.items():
            if turn and entrant.slow:
                continue
            seconds, answer = run_once(entrant, digest)
            times[name].append(seconds)
            answers.setdefault(answer, name)
            if len(answers) > 1:
                sys.exit(f"different answers from {' and '.join(answers.values())}")
    return {name: round(statistics.median(seconds), 3) for name, seconds in times.items()}
