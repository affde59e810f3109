"""One word count through each front door, in a folder where whatever it leaves behind can be seen."""

import json
import random
import re
import sys
import textwrap
from collections import Counter
from contextlib import ExitStack

import pytest

from support import ROOT, cases
from support.watching import WatchedRun

PROGRAMS = ROOT / "tests/faults/programs"
THRESHER = [sys.executable, "-m", "thresher"]
# Those that run a user's code.
PROGRAMMED = ["rdd", "job", "streaming", "mrjob"]
DOORS = [*PROGRAMMED, "wordcount"]
MAPS = 4


def every_door(among=DOORS, *, or_only):
    """Runs a slow test through each front door under THRESHER_FULL=1, and otherwise through those named."""
    return pytest.mark.parametrize("door", cases(or_only, among))


def command(door, options, input, output):
    if door == "rdd":
        return [*THRESHER, "submit", *options, PROGRAMS / "with_rdds.py", input, output]
    if door == "many_partitions":
        return [*THRESHER, "submit", *options, PROGRAMS / "with_many_partitions.py", input, output]
    if door == "job":
        return [sys.executable, PROGRAMS / "with_job.py", *options, input, output]
    if door == "mrjob":
        return [*THRESHER, "submit", *options, PROGRAMS / "with_mrjob.py", "--no-conf", input, "-o", output]
    if door == "streaming":
        mapper, reducer = (f"awk -f '{PROGRAMS / name}.awk'" for name in ("mapper", "reducer"))
        streaming = ["-input", input, "-output", output, "-mapper", mapper, "-reducer", reducer, "-numReduceTasks", 3]
        return [*THRESHER, "streaming", *streaming, *options]
    return [*THRESHER, "wordcount", "-m", MAPS, "-r", 3, *options, input, output]


def engine_options(slots, settings):
    return ["--master", f"local[{slots}]", *(f"--conf={name}={value}" for name, value in (settings or {}).items())]


def text(lines, vocabulary=300):
    """A list of lines for each map. They are all as long, so that every front door makes one split of a file."""
    words = random.Random(0).choices([f"w{number:06}" for number in range(vocabulary)], k=MAPS * lines * 5)
    whole = [" ".join(words[start : start + 5]) for start in range(0, len(words), 5)]
    return [whole[start : start + lines] for start in range(0, len(whole), lines)]


class Site(ExitStack):
    """A folder with input/, scratch/ and results/. Leaving kills whatever its runs have left running."""

    def __init__(self, root):
        super().__init__()
        self.root = root.resolve()
        self.input, self.scratch, self.results = (self.root / name for name in ("input", "scratch", "results"))
        self.output = self.results / "counts"
        for folder in self.input, self.scratch, self.results:
            folder.mkdir()
        self.write(text(200))

    def write(self, files):
        self.lines = [line for lines in files for line in lines]
        for number, lines in enumerate(files):
            (self.input / f"{number}.txt").write_text("".join(f"{line}\n" for line in lines))

    def start(self, door, settings=None, *, slots=2, options=(), under=(), variables=None):
        """Backups are off unless asked for, so that a slow machine does not change what runs."""
        engine = engine_options(slots, {"spark.speculation": "false", **(settings or {})})
        return self.watch([*under, *command(door, [*engine, *options], self.input, self.output)], variables)

    def submit(self, source, *arguments, settings=None, slots=2):
        """Runs a script, which is given a context `sc`."""
        script = self.root / "script.py"
        preamble = "import os, sys\nfrom pyspark import SparkContext\nsc = SparkContext()\n"
        script.write_text(preamble + textwrap.dedent(source))
        return self.watch([*THRESHER, "submit", *engine_options(slots, settings), script, *arguments])

    def watch(self, command, variables=None):
        run = WatchedRun(command, self.root, variables)
        self.callback(run.close)
        return run

    def saved(self):
        return {path.name: path.read_bytes() for path in self.output.iterdir()}

    def saved_lines(self):
        return sorted(b"".join(self.saved().values()).decode().splitlines())

    def counts(self):
        """The saved totals. No word may have two."""
        pairs = [line.split("\t") for line in self.saved_lines()]
        assert len(dict(pairs)) == len(pairs)
        return {word: int(count) for word, count in pairs}

    def skipped(self):
        paths = sorted((self.root / "state").glob("thresher/history/skipped/*"))
        return [json.loads(line) for path in paths for line in path.read_text().splitlines()]

    def leftovers(self):
        return [*self.scratch.iterdir(), *(path for path in self.results.iterdir() if path != self.output)]

    def check_success(self, run):
        """The run ends well and tidily, with the right totals, and has counted each line and total once."""
        assert run.finish() == 0, run.stderr
        expected = Counter(word for line in self.lines for word in line.split())
        assert self.counts() == expected
        assert self.saved()["_SUCCESS"] == b""
        assert counter(run, "lines|input records") == len(self.lines)
        assert counter(run, "totals|output records") == len(expected)
        assert not self.leftovers()

    def check_failure(self, run):
        """The run fails and leaves nothing. Gives what it said."""
        assert run.finish() != 0, run.stderr
        assert not self.output.exists()
        assert not self.leftovers()
        return run.stderr


def counter(run, name):
    (amount,) = re.findall(rf"^\s*(?:{name})[= ] *([\d,]+)$", run.stderr, re.MULTILINE)
    return int(amount.replace(",", ""))
