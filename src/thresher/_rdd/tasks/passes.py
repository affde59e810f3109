"""What the narrow operations do in a worker. Each leaves columns as columns, so that later functions still lift."""

from collections.abc import Sequence
from itertools import count
from operator import itemgetter

from thresher import _core
from thresher._core import Column, RecordType
from thresher._core.lines import join
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass, PlainPass
from thresher._records import Chunks, columns, records
from thresher._records.chunks import decoded
from thresher._records.row import Row
from thresher._shuffle.partitioners import Partitioner


class Glom(PlainPass):
    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        yield [list(records(chunks))]


class Number(PlainPass):
    """Pairs each record with a number: `starts[partition]` for the first, then `step` more for each."""

    def __init__(self, starts: Sequence[int], step: int) -> None:
        self._starts, self._step = starts, step

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        number = self._starts[partition]
        for chunk in decoded(chunks):
            if isinstance(chunk, Column):
                yield _core.tuples([chunk, _core.arange(number, len(chunk), self._step)])
                number += len(chunk) * self._step
            else:
                numbers = count(number, self._step)
                yield zip(chunk, numbers, strict=False)
                number = next(numbers)

    def shape(self, sample: Column | None) -> Column | None:
        return None if sample is None else _core.tuples([sample, _core.arange(0, 0)])


class KeyWith(PlainPass):
    """Makes each record the value of one constant key, or with `as_key` the key of one constant value."""

    needs_records = is_stateless = True

    def __init__(self, constant: object, *, as_key: bool = False) -> None:
        self._constant, self._as_key = constant, as_key

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        constant = self._constant
        for chunk in decoded(chunks):
            if isinstance(chunk, Column):
                yield self._pair(chunk)
            elif self._as_key:
                yield ((record, constant) for record in chunk)
            else:
                yield ((constant, record) for record in chunk)

    def shape(self, sample: Column | None) -> Column | None:
        return None if sample is None else self._pair(sample)

    def _pair(self, column: Column) -> Column:
        constants = _core.repeat(self._constant, len(column))
        return _core.tuples([column, constants] if self._as_key else [constants, column])


class AsRows(PlainPass):
    """The rows of `spark.read.text`, which have each line as their `value`."""

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        for chunk in decoded(chunks):
            yield self._rows(chunk) if isinstance(chunk, Column) else (Row(value=line) for line in chunk)

    def shape(self, sample: Column | None) -> Column | None:
        return None if sample is None else self._rows(sample)

    def _rows(self, lines: Column) -> Column:
        return _core.records(RecordType("row", ["value"]), [lines])


class Fields(PlainPass):
    """`itemgetter(*positions)` of each record, which costs nothing for a column of tuples."""

    needs_records = is_stateless = True

    def __init__(self, *positions: int) -> None:
        self._positions = positions

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        for chunk in decoded(chunks):
            picked = self.shape(chunk) if isinstance(chunk, Column) else None
            yield map(itemgetter(*self._positions), chunk) if picked is None else picked

    def shape(self, sample: Column | None) -> Column | None:
        if sample is not None and sample.kind == "list":
            sample = _core.as_pairs(sample)
        if (
            sample is None
            or sample.kind not in ("tuple", "row", "namedtuple")
            or len(sample.children) <= max(self._positions)
        ):
            return None
        fields = [sample.children[position] for position in self._positions]
        return fields[0] if len(fields) == 1 else _core.tuples(fields)


class OnlyWhereKeyBelongs(Pass):
    """Leaves every partition but the key's own uncomputed. Only a worker can tell which that is."""

    def __init__(self, key: object, partitioner: Partitioner) -> None:
        self._key, self._partitioner = key, partitioner

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        place = self._partitioner.placer(partition)(Column([self._key]))[0]
        if place % self._partitioner.partitions == partition:
            yield from chunks


class Pipe(Pass):
    def __init__(self, argv: list[str], env: dict[str, str], check: bool) -> None:
        self._argv, self._env, self._check = argv, env, check

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        from thresher._plan.pipes import KILLED, Command, CommandFailed, running
        from thresher._storage import cut_lines

        def read_output(buffer: memoryview) -> int:
            """An exit status that is let pass must end the output as usual, or its last lines would be lost."""
            try:
                return readinto(buffer)
            except CommandFailed as failure:
                if self._check or failure.status in (None, *KILLED):
                    raise
                text = f"pipe: {self._argv[0]} exited with status {failure.status}; checkCode=True would fail the job"
                runtime.report.note("warning", topic="pipe", text=text)
                return 0

        command = Command(self._argv, env=self._env)
        lines = columns([(str(record).rstrip("\n") for record in records(chunks))])
        with running(command, map(join, lines), runtime.report) as readinto:
            for output in cut_lines(read_output, runtime.settings, f"the output of {command}", b"\n"):
                yield Column(map(bytes.decode, output))

    def shape(self, sample: Column | None) -> Column | None:
        return Column([""]).slice(0, 0)
