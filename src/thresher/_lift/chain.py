"""Running a chain of steps, as far as possible on kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from thresher._core import Column
from thresher._core import kernels as k
from thresher._lift.captures import Neighbours
from thresher._lift.program import Outcome
from thresher._lift.segments import Segment, lift
from thresher._lift.steps import Step, interpret
from thresher._lift.values import Unsupported
from thresher._lift.verdicts import first_of_tail, refusal
from thresher._records import Chunk, Chunks
from thresher._records.chunks import BATCH_BYTES, BATCH_ROWS
from thresher._records.report import Report

# Lifting stops at a step once most of at least this many rows have missed.
_TRIAL_ROWS = 2000
# Between two replayed rows, fewer results than this cost less boxed than as a column of their own.
_SHORTEST_COLUMN = 256
# A batch is cut down so that its results stay near this many rows, and so in the processor's cache.
_RESULT_ROWS = 4 * BATCH_ROWS
# CPython's records are gathered into batches only after this many, so a short `take` runs nothing ahead.
_UNBATCHED_ROWS = 1024


def run_steps(steps: Sequence[Step], chunks: Chunks, report: Report, neighbours: Iterable[object] = ()) -> Chunks:
    """The same records, in the same order and with the same exceptions, as `interpret` gives.

    `neighbours` are whatever else runs in the same pass, and might change what the steps have captured.
    """
    runner = _Runner(steps, report, Neighbours([*steps, *neighbours]))
    for chunk in chunks:
        yield from runner.run(chunk)


class _Runner:
    """Runs the leading steps on kernels, then some in CPython, and then, if they all lift, the rest on kernels."""

    def __init__(self, steps: Sequence[Step], report: Report, neighbours: Neighbours) -> None:
        self._steps, self._report, self._neighbours = steps, report, neighbours
        self._limit = len(steps)
        self._segments: dict[str, Segment] = {}
        self._tails: dict[int, _Tail] = {}
        self._rows = self._missed = 0
        self._batch_rows = BATCH_ROWS // 8

    def run(self, chunk: Chunk) -> Chunks:
        if not isinstance(chunk, Column):
            yield from self._finish(0, chunk, first=0)
            return
        done = 0
        while done < len(chunk):
            segment = self.segment_for(chunk)
            if segment.program is None:
                yield from self._finish(0, chunk.slice(done, len(chunk)), first=1)
                return
            batch = chunk.slice(done, done + self._batch_rows)
            try:
                outcome = segment.program.run(batch)
            except OverflowError:
                if len(batch) > 1:
                    self._batch_rows = max(len(batch) // 8, 1)
                    continue
                outcome = Outcome(Column(()), [0], [0], [0])
            done += len(batch)
            fitting = _RESULT_ROWS * len(batch) // max(len(outcome.results), 1)
            self._batch_rows = max(min(fitting, 2 * self._batch_rows, _RESULT_ROWS), 1)
            lifted = len(segment.gaps)
            for part in self._rejoin(self._steps[:lifted], batch, outcome):
                yield from self._finish(lifted, part, first=lifted + 1)
            self._review(segment, len(batch), len(outcome.missed))

    def segment_for(self, records: Column) -> Segment:
        segment = self._segments.get(records.shape)
        if segment is None or not segment.captures.hold():
            segment = lift(self._steps, records, self._neighbours, limit=self._limit, running=True)
            self._segments[records.shape] = segment
            for step, reason in zip(self._steps[len(segment.gaps) :], segment.reasons, strict=False):
                self._note(step, reason)
        return segment

    def _note(self, step: Step, reason: Unsupported) -> None:
        function, site, _, text = refusal(step.func, reason)
        if not any(note.get("site") == site and note.get("function") == function for note in self._report.notes):
            self._report.note("not_lifted", function=function, site=site, reason=text)

    def _review(self, segment: Segment, rows: int, missed: int) -> None:
        self._rows += rows
        self._missed += missed
        if self._rows >= _TRIAL_ROWS and 2 * self._missed > self._rows:
            assert segment.program
            self._limit = max(segment.program.blame, key=segment.program.blame.__getitem__, default=0)
            self._note(self._steps[self._limit], Unsupported("most of its records had to be replayed"))
            self._segments.clear()
            self._rows = self._missed = 0

    def _rejoin(self, steps: Sequence[Step], batch: Column, outcome: Outcome) -> Chunks:
        """The kernels' results, with those of the missed rows in their places. Nothing is replayed until it is read."""
        self._report.counters["lifted_records"] += len(batch) - len(outcome.missed)
        results = outcome.results
        # Misses that are close together share one chunk. It starts at the result `begin`.
        close: list[tuple[int, int, int]] = []
        begin = done = 0
        for miss in zip(*outcome[1:], strict=True):
            _, start, stop = miss
            if start - done >= _SHORTEST_COLUMN:
                if close:
                    yield chain.from_iterable(self._replay(steps, batch, results, begin, close))
                yield k.narrowest(results.slice(done, start))
                close, begin = [], start
            close.append(miss)
            done = stop
        if close:
            yield chain.from_iterable(self._replay(steps, batch, results, begin, close))
        if done < len(results):
            yield k.narrowest(results.slice(done, len(results)))

    def _replay(
        self, steps: Sequence[Step], batch: Column, results: Column, done: int, misses: list[tuple[int, int, int]]
    ) -> Iterator[Iterable[Any]]:
        counters, boxed = self._report.counters, iter(results.slice(done, len(results)))
        placeholders = 0
        for row, start, stop in misses:
            if start > done:
                yield islice(boxed, placeholders, placeholders + start - done)
                placeholders = 0
            counters["replayed_records"] += 1
            yield interpret(steps, (batch[row],))
            placeholders += stop - start
            done = stop

    def _finish(self, done: int, chunk: Chunk, *, first: int) -> Chunks:
        """Runs the steps after the first `done`. Those before `first` are known not to lift."""
        if done == len(self._steps):
            yield chunk
            return
        if first not in self._tails:
            self._tails[first] = _Tail(self._steps, first, self._report, self._neighbours)
        tail = self._tails[first]
        yield from tail.run(interpret(self._steps[done : tail.start], chunk))


class _Tail:
    """The last steps of a chain, if they all lift, run on batches of the records that CPython has made."""

    def __init__(self, steps: Sequence[Step], first: int, report: Report, neighbours: Neighbours) -> None:
        self.start = first_of_tail(steps, first, neighbours)
        self._steps = steps[self.start :]
        self._runner = _Runner(self._steps, report, neighbours) if self._steps else None
        self._rows = 0

    def run(self, records: Iterator[Any]) -> Chunks:
        while self._runner and self._rows < _UNBATCHED_ROWS:
            if not (first := list(islice(records, 1))):
                return
            yield interpret(self._steps, self._counted(chain(first, islice(records, _UNBATCHED_ROWS - self._rows - 1))))
        while runner := self._runner:
            taken, is_plain, error = k.take_plain(records, min(self._rows, BATCH_ROWS), BATCH_BYTES)
            self._rows += len(taken)
            batch = Column(taken if is_plain else ())
            if batch and (segment := runner.segment_for(batch)).program and len(segment.gaps) == len(self._steps):
                yield from runner.run(batch)
            elif taken:
                self._runner = None
                yield interpret(self._steps, taken)
            if error:
                raise error
            if not taken:
                return
        yield interpret(self._steps, records)

    def _counted(self, records: Iterator[Any]) -> Iterator[Any]:
        for self._rows, item in enumerate(records, self._rows + 1):  # noqa: B020
            yield item
