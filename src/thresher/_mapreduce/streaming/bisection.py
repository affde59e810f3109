"""Finding the records that a command fails on.

A command does not say which line killed it, so it is run again on halves of its input until single records are
left. Then it runs once more over all the others, and only that run counts. A bad record costs at most about two
passes over the input, and less when there are many.
"""

import shutil
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby

from thresher._core import Column
from thresher._formats.parts import side_folder
from thresher._mapreduce.streaming.programs import Program
from thresher._plan.pipes import CommandFailed
from thresher._plan.runtime import Runtime
from thresher._records import records
from thresher._records.report import Report
from thresher._shuffle.spills import SpillFile


class _Spool:
    """Columns in a scratch file, which can be read again by row number."""

    def __init__(self, runtime: Runtime) -> None:
        self._file = SpillFile(runtime.workspace)
        self._blocks: list[tuple[int, int, int]] = []
        self._rows = [0]

    def extend(self, batches: Iterable[Column]) -> None:
        for batch in batches:
            self._blocks.append(self._file.write(batch))
            self._rows.append(self._rows[-1] + len(batch))

    def __len__(self) -> int:
        return self._rows[-1]

    def read(self, rows: range) -> Iterator[Column]:
        for index in range(bisect_right(self._rows, rows.start) - 1, len(self._rows) - 1):
            first = self._rows[index]
            if max(first, rows.start) >= rows.stop:
                return
            batch = self._file.read(*self._blocks[index])
            yield batch.slice(max(rows.start - first, 0), min(rows.stop - first, len(batch)))


def run_skipping(
    program: Program, tagged: Iterable[Column], runtime: Runtime, set_aside: Callable[[Column, str], None]
) -> Iterator[Column]:
    """The program's output without the records that make it fail even on their own.

    `tagged` has pairs of a tag and a record, and neighbours with one tag stand or fall together: a mapper's tags
    are positions, and a reducer's are keys. `set_aside` gets the first pair of each bad run, and the error.
    """
    given, output = _Spool(runtime), _Spool(runtime)
    given.extend(tagged)
    search, everything, report = _Search(program, given, runtime), range(len(given)), Report()
    try:
        output.extend(program.run(search.records([everything]), runtime, report))
    except CommandFailed:
        if not everything or search.failure(range(0)):
            raise  # it fails with no input at all, so no record is to blame
        good, start = [], 0
        for bad, reason in search.bad_runs(everything):
            set_aside(next(given.read(bad)).slice(0, 1), reason)
            good.append(range(start, bad.start))
            start = bad.stop
        shutil.rmtree(side_folder(runtime))
        yield from program.run(search.records([*good, range(start, len(given))]), runtime, runtime.report)
    else:
        runtime.report.user_counters.update(report.user_counters)
        runtime.report.notes += report.notes
        yield from output.read(range(len(output)))


class _Search:
    def __init__(self, program: Program, given: _Spool, runtime: Runtime) -> None:
        self._program, self._given, self._runtime = program, given, runtime

    def records(self, spans: list[range]) -> Iterator[Column]:
        return (batch.children[1] for batch in chain.from_iterable(map(self._given.read, spans)))

    def failure(self, rows: range) -> str | None:
        try:
            for _ in self._program.run(self.records([rows]), self._runtime, Report(), echo=False):
                pass
        except CommandFailed as error:
            return str(error)
        return None

    def bad_runs(self, rows: range) -> Iterator[tuple[range, str]]:
        """The bad runs among `rows`, which have failed once, in order. Each has failed twice on its own."""
        if (middle := self._middle(rows)) is None:
            if error := self.failure(rows):
                yield rows, error
            return
        for half in range(rows.start, middle), range(middle, rows.stop):
            if self.failure(half):
                yield from self.bad_runs(half)

    def _middle(self, rows: range) -> int | None:
        """A row near the middle at which the tag changes, if it changes anywhere."""
        middle = rows.start + len(rows) // 2
        for span in range(max(middle - 1, rows.start), rows.stop), rows:
            _, run = next(groupby(records(batch.children[0] for batch in self._given.read(span))))
            if (change := span.start + sum(1 for _ in run)) < rows.stop:
                return change
        return None
