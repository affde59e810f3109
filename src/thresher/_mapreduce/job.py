"""`Job`: a MapReduce program as a class."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias

from thresher._lift import COUNTERS
from thresher._mapreduce.output import format_pair
from thresher._mapreduce.steps import Result, Step
from thresher._plan import runtime
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._shuffle.workspace import Workspace
from thresher.errors import UsageError

if TYPE_CHECKING:
    from argparse import ArgumentParser

Path: TypeAlias = str | os.PathLike[str]


_STEP_METHODS = (
    *(phase + hook for phase in ("mapper", "combiner", "reducer") for hook in ("", "_init", "_final")),
    "partitioner",
    "group_key",
)


class Job:
    """A MapReduce program. A subclass defines whichever of these methods it needs:

    - `mapper(key, value)`, called for each record;
    - `combiner(key, values)`, called any number of times on parts of a map's output;
    - `reducer(key, values)`, called once for each key, in order, with an iterator that can be walked once;
    - `mapper_init()` and `mapper_final()`, and likewise for the other two, called before and after those;
    - `partitioner(key, reducers)`, which gives the number of the reducer that a key goes to;
    - `group_key(key)`, which gives the part of a key that groups; the whole key still sorts.

    The first four kinds yield (key, value) pairs. Every task works on its own copy of the instance.

    >>> class WordCount(Job):
    ...     def mapper(self, offset, line):
    ...         for word in line.split():
    ...             yield word, 1
    ...
    ...     def reducer(self, word, counts):
    ...         yield word, sum(counts)
    >>> WordCount().simulate(["to be or not to be"]).pairs
    [('be', 2), ('not', 1), ('or', 1), ('to', 2)]
    """

    # The first mapper gets (byte offset, line) or (path, whole content), as str or, if binary, as bytes.
    input_format: Literal["lines", "binary_lines", "files", "binary_files"] = "lines"
    reducers: int = 1
    # Side files and archives, each a path or `path#name`. Tasks find them with `side_file`.
    files: Sequence[Path] = ()
    archives: Sequence[Path] = ()
    # Settings, under Thresher's, Spark's or Hadoop's names.
    conf: Mapping[str, object] = {}

    def steps(self) -> Sequence[Step]:
        """The steps to run, each on the pairs of the one before. By default, one made of this job's methods."""
        methods = {name: getattr(self, name) for name in _STEP_METHODS if getattr(self, name, None)}
        if not methods:
            raise UsageError(f"{type(self).__name__} has no mapper, reducer or steps")
        return [Step(**methods)]

    def format_pair(self, key: Any, value: Any) -> str | bytes:
        """One line of output, without its end. By default the key, a tab and the value, leaving out a None."""
        return format_pair(key, value)

    # Within a task.

    @property
    def input_file(self) -> str | None:
        """The path of the file that the mapper's current record came from. None after a shuffle."""
        split = self._attempt().split
        return None if split is None else str(split)

    def side_file(self, name: str) -> str:
        """The local path of one of `files`, or of the folder that one of `archives` was unpacked to."""
        folder = self._attempt().files
        if not folder or not os.path.exists(path := os.path.join(folder, name)):
            raise FileNotFoundError(f"there is no side file named {name!r}; list it in the job's `files`")
        return path

    def increment_counter(self, group: str, name: str, amount: int = 1) -> None:
        """Each task counts once, however many attempts it takes."""
        self._attempt().report.user_counters[str(group), str(name)] += operator.index(amount)

    def set_status(self, status: str) -> None:
        """Shown beside the running task."""
        self._attempt().report.status = str(status)

    def _attempt(self) -> runtime.Runtime:
        return runtime.current or detached_runtime()

    # Running.

    def run(
        self, inputs: Path | Sequence[Path], output: Path | None = None, *, conf: Mapping[str, object] | None = None
    ) -> Result:
        """Runs on workers, over files, folders or globs. Without an `output` folder, the pairs come back in memory."""
        from thresher._mapreduce.running import run

        as_line = None if type(self).format_pair is Job.format_pair else self.format_pair
        return run(self, inputs, output, conf or {}, as_line)

    def simulate(self, records: Iterable[Any], *, input_file: str = "input") -> Result:
        """Runs on the master `inline`, for tests: one map and one reducer a step, over lines or (key, value) tuples."""
        from thresher._mapreduce.simulation import simulate

        return simulate(self, records, input_file)

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        """Adds the script's own options. `main` passes them to the constructor by keyword."""

    @classmethod
    def main(cls, arguments: Sequence[str] | None = None) -> NoReturn:
        """Runs as a command, `script.py [OPTIONS] INPUT... OUTPUT`, and exits."""
        from thresher._mapreduce.script import main

        raise SystemExit(main(cls, arguments))


COUNTERS[Job.increment_counter] = lambda job: True


def detached_runtime() -> runtime.Runtime:
    """For a method that a test calls directly. What it counts goes nowhere."""
    nothing: Any = None
    return runtime.Runtime(Settings(), Workspace(0, "", nothing, nothing, Report()))
