"""`Job`: a MapReduce program as a class."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeAlias

from thresher._mapreduce.phases import Emitter, Pair, Phase
from thresher._plan import runtime
from thresher.errors import UsageError

if TYPE_CHECKING:
    from argparse import ArgumentParser

    from thresher._mapreduce.counters import Counters

Path: TypeAlias = str | os.PathLike[str]


class Step:
    """One round of map, shuffle and reduce. The arguments mean what the methods of `Job` of the same names do.

    A step with only a mapper and its hooks, or with `reducers=0`, has no shuffle. By default it has as many
    reducers as the job.
    """

    def __init__(
        self,
        *,
        mapper: Emitter | None = None,
        mapper_init: Emitter | None = None,
        mapper_final: Emitter | None = None,
        combiner: Emitter | None = None,
        combiner_init: Emitter | None = None,
        combiner_final: Emitter | None = None,
        reducer: Emitter | None = None,
        reducer_init: Emitter | None = None,
        reducer_final: Emitter | None = None,
        partitioner: Callable[[Any, int], int] | None = None,
        group_key: Callable[[Any], Any] | None = None,
        reducers: int | None = None,
    ) -> None:
        self._map = Phase(mapper, mapper_init, mapper_final)
        self._combine = Phase(combiner, combiner_init, combiner_final)
        self._reduce = Phase(reducer, reducer_init, reducer_final)
        self._partitioner, self._group_key, self._reducers = partitioner, group_key, reducers
        if reducers is not None and operator.index(reducers) < 0:
            raise UsageError(f"a step cannot have {reducers} reducers")

    def _resolve(self, job_reducers: int) -> Round:
        shuffles = any((*self._combine, *self._reduce, self._partitioner, self._group_key))
        reducers = self._reducers if self._reducers is not None else job_reducers if shuffles else 0
        return Round(self._map, self._combine, self._reduce, self._partitioner, self._group_key, reducers)


class Round(NamedTuple):
    """A step with its number of reducers settled."""

    map: Phase
    combine: Phase
    reduce: Phase
    partitioner: Callable[[Any, int], int] | None
    group_key: Callable[[Any], Any] | None
    reducers: int


class Result(NamedTuple):
    pairs: list[Pair]  # the last step's, part by part; empty if they went to an output folder
    counters: Counters  # {group: {name: amount}}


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
        from thresher._mapreduce.formats import format_pair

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
        if attempt := runtime.current:
            return attempt
        from thresher._mapreduce.simulation import pretended

        return pretended()

    # Running.

    def run(
        self, inputs: Path | Sequence[Path], output: Path | None = None, *, conf: Mapping[str, object] | None = None
    ) -> Result:
        """Runs on workers, over files, folders or globs. Without an `output` folder, the pairs come back in memory."""
        from thresher._mapreduce.running import run

        return run(self, inputs, output, conf or {})

    def simulate(self, records: Iterable[Any], *, input_file: str = "input") -> Result:
        """Runs in this process, for tests: one map and one reducer a step, over lines or (key, value) tuples."""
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


def rounds(job: Job, reducers: int) -> list[Round]:
    steps = list(job.steps())
    if not steps or not all(isinstance(step, Step) for step in steps):
        raise UsageError(f"{type(job).__name__}.steps() must give one or more `thresher.Step` objects")
    return [step._resolve(reducers) for step in steps]
