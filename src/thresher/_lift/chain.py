"""Running a chain of steps, as far as possible on kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from thresher._core import Column
from thresher._core import kernels as k
from thresher._lift.neighbours import Neighbours
from thresher._lift.program import Program, TooLarge
from thresher._lift.replay import rejoin_at_once, rejoin_lazily
from thresher._lift.segments import Records, Segment, lift
from thresher._lift.steps import Step, interpret
from thresher._lift.values import Unsupported
from thresher._lift.verdicts import first_of_tail, refusal
from thresher._records import Chunk, Chunks
from thresher._records.chunks import BATCH_BYTES, BATCH_ROWS, EncodedRecords, LazyRecords
from thresher._records.report import Report

# Lifting stops at a step once most of at least this many rows have missed.
_TRIAL_ROWS = 2000
# A row that is too large for a batch of its own has wasted the work of this many.
_ROWS_PER_OVERFLOW = 700
# Lifting also stops at a search whose needless turns cost more than CPython would take for the others. One turn in
# CPython is worth this many on kernels, and starting a search is worth that many again.
_TURNS_PER_TURN, _TURNS_PER_SEARCH, _TRIAL_TURNS = 4, 16, 20_000
# A batch is cut down so that its results stay near this many rows, and so in the processor's cache.
_RESULT_ROWS = 4 * BATCH_ROWS
# Fewer of CPython's records than this are not worth a column.
_SHORTEST_BATCH = 64
# Dicts can have any number of shapes. Past the first few, only one is traced for each so many rows.
_FREE_TRACES, _ROWS_PER_TRACE, _MOST_SEGMENTS = 16, 20_000, 256
_LEAST_MEMORY = 4 << 20


def run_steps(
    steps: Sequence[Step], chunks: Chunks, report: Report, neighbours: Neighbours | None = None, memory: int = 32 << 20
) -> Chunks:
    """The same records, in the same order and with the same exceptions and effects, as `interpret` gives.

    Without `neighbours`, no other code of the user's may run meanwhile. Kernels hold about `memory` bytes at most.
    """
    runner = _Runner(steps, report, neighbours or Neighbours.alone(steps), max(memory, _LEAST_MEMORY))
    for chunk in chunks:
        yield from runner.run(chunk)


class _Runner:
    """Runs the leading steps on kernels, then some in CPython, and then, if they all lift, the rest on kernels."""

    def __init__(self, steps: Sequence[Step], report: Report, neighbours: Neighbours, memory: int) -> None:
        self._steps, self._report, self._neighbours, self._memory = steps, report, neighbours, memory
        self._limit = len(steps)
        self._segments: dict[object, Segment] = {}
        # For each form and names of lazy records, the fields that the latest trace took.
        self._wanted: dict[object, Sequence[int]] = {}
        self._traces = self._rows_given = 0
        self._tails: dict[int, _Tail] = {}
        self._rows = self._missed = 0
        self._batch_rows = BATCH_ROWS // 8
        # Whether the steps are tried on the text of encoded records. Some lift only once those are decoded.
        self._takes_texts = True

    def run(self, chunk: Chunk) -> Chunks:
        if not isinstance(chunk, Records):
            yield from self._finish(0, chunk, first=0)
            return
        self._rows_given += len(chunk)
        done = 0
        while done < len(chunk):
            segment, inputs = self.segment_for(chunk)
            if segment is None or (program := segment.program) is None:
                self._report.progress.narrow(chunk, done, len(chunk))  # type: ignore[arg-type]
                if isinstance(chunk, EncodedRecords):
                    for part in chunk.chunks(done):
                        yield from self.run(part)
                else:
                    yield from self._finish(0, _whole(chunk).slice(done, len(chunk)), first=1)
                return
            start, batch = done, inputs.slice(done, done + self._batch_rows)
            self._report.progress.narrow(chunk, start, start + len(batch))  # type: ignore[arg-type]
            try:
                outcome = program.run(batch, self._memory)
            except TooLarge:
                self._batch_rows = max(len(batch) // 8, 1)
                if len(batch) == 1:
                    done += 1
                    yield from self._finish(0, self._replay((), chunk, start, [0]), first=1)
                    self._review(program, chunk, _ROWS_PER_OVERFLOW, _ROWS_PER_OVERFLOW)
                continue
            done += len(batch)
            fitting = _RESULT_ROWS * len(batch) // max(len(outcome.results), 1)
            self._batch_rows = max(min(fitting, 2 * self._batch_rows, _RESULT_ROWS), 1)
            self._report.counters["lifted_records"] += len(batch) - len(outcome.missed)
            lifted = len(segment.gaps)
            at_once = outcome.missed and self._neighbours.may_run_ahead(lifted)
            replay = partial(self._replay, self._steps[:lifted], chunk, start)
            for part in (rejoin_at_once if at_once else rejoin_lazily)(outcome, replay):
                yield from self._finish(lifted, part, first=lifted + 1)
            self._review(program, chunk, len(batch), len(outcome.missed))

    def _inputs(self, records: Records) -> tuple[object, Column]:
        """What tells one trace from another, and the column that its program takes."""
        if isinstance(records, Column):
            return records.shape, records
        if isinstance(records, EncodedRecords):
            return records.decode, records.texts
        wanted = self._wanted.get(layout := (records.form, *records.names), ())
        column = records.narrowed(wanted)
        return (layout, *wanted, column.shape), column

    def segment_for(self, records: Records) -> tuple[Segment | None, Column]:
        key, inputs = self._inputs(records)
        if isinstance(records, EncodedRecords) and not self._takes_texts:
            return None, inputs
        segment = self._segments.get(key)
        if segment is None or not segment.captures.hold():
            if segment is None and self._traces >= _FREE_TRACES + self._rows_given // _ROWS_PER_TRACE:
                return None, inputs
            self._traces += segment is None
            if len(self._segments) == _MOST_SEGMENTS:
                self._segments.clear()
            segment = lift(self._steps, records, self._neighbours, limit=self._limit, running=True)
            if isinstance(records, LazyRecords):
                self._wanted[records.form, *records.names] = segment.wanted
                key, inputs = self._inputs(records)
            elif isinstance(records, EncodedRecords) and not segment.program:
                self._takes_texts = False
                return None, inputs
            self._segments[key] = segment
            self._batch_rows = 1 if segment.expands else self._batch_rows
            for step, reason in zip(self._steps[len(segment.gaps) :], segment.reasons, strict=False):
                self._note(step, reason)
        return segment, inputs

    def _note(self, step: Step, reason: Unsupported) -> None:
        function, site, _, text = refusal(step.func, reason)
        if not any(note.get("site") == site and note.get("function") == function for note in self._report.notes):
            self._report.note("not_lifted", function=function, site=site, reason=text)

    def _review(self, program: Program, chunk: Records, rows: int, missed: int) -> None:
        """Stops lifting at a step that costs more on kernels. It counts work, so that every attempt decides alike."""
        self._rows += rows
        self._missed += missed
        mostly_missed = self._rows >= _TRIAL_ROWS and 2 * self._missed > self._rows
        if mostly_missed and isinstance(chunk, EncodedRecords):
            self._takes_texts, self._rows, self._missed = False, 0, 0
            return
        if mostly_missed:
            blamed = max(program.blame, key=program.blame.__getitem__, default=0)
            self._stop_at(blamed, "most of its records had to be replayed")
        for step, taken in program.turns_taken.items():
            if taken > _TRIAL_TURNS + _TURNS_PER_TURN * program.turns_needed[step] + _TURNS_PER_SEARCH * self._rows:
                self._stop_at(step, "a search that mostly ends early, which kernels cannot do")

    def _stop_at(self, step: int, reason: str) -> None:
        self._limit = min(self._limit, step)
        self._note(self._steps[step], Unsupported(reason))
        self._segments.clear()
        self._rows = self._missed = 0

    def _replay(self, steps: Sequence[Step], chunk: Records, start: int, rows: Iterable[int]) -> Iterator[Any]:
        def counted() -> Iterator[Any]:
            for row in rows:
                counters["replayed_records"] += 1
                yield chunk.record(start + row) if isinstance(chunk, EncodedRecords) else _whole(chunk)[start + row]

        counters = self._report.counters
        return interpret(steps, counted())

    def _finish(self, done: int, chunk: Chunk, *, first: int) -> Chunks:
        """Runs the steps after the first `done`. Those before `first` are known not to lift."""
        if done == len(self._steps):
            yield chunk
            return
        if first not in self._tails:
            self._tails[first] = _Tail(self._steps, first, self._report, self._neighbours, self._memory)
        tail = self._tails[first]
        yield from tail.run(interpret(self._steps[done : tail.start], chunk))


def _whole(chunk: Column | LazyRecords) -> Column:
    return chunk if isinstance(chunk, Column) else chunk.column()


class _Tail:
    """The last steps of a chain, if they all lift, run on batches of the records that CPython has made."""

    def __init__(self, steps: Sequence[Step], first: int, report: Report, neighbours: Neighbours, memory: int) -> None:
        self.start = first_of_tail(steps, first, neighbours)
        self._steps, self._neighbours = steps[self.start :], neighbours.at(self.start)
        self._runner = _Runner(self._steps, report, self._neighbours, memory) if self._steps else None
        # The records gathered, and those gathered in vain.
        self._rows = self._wasted = 0

    def run(self, records: Iterator[Any]) -> Chunks:
        while (runner := self._runner) and self._neighbours.may_run_ahead(0):
            taken: list[Any] = []
            wanted = min(self._rows + BATCH_ROWS // 8, BATCH_ROWS)
            why, error = k.take_plain(records, taken, wanted, BATCH_BYTES, False)
            self._rows += len(taken)
            odd = [taken.pop()] if why == "odd" else []
            batch = Column(taken if len(taken) >= _SHORTEST_BATCH else ())
            segment = runner.segment_for(batch)[0] if batch else None
            if segment and segment.program and len(segment.gaps) == len(self._steps):
                taken.clear()
                yield from runner.run(batch)
            if taken or odd:
                self._wasted += len(taken) + _SHORTEST_BATCH // 4
                yield interpret(self._steps, taken + odd)
            if self._wasted > max(self._rows // 2, BATCH_ROWS // 8):
                self._runner = None
            if error:
                raise error
            if why == "end":
                return
        yield interpret(self._steps, records)
