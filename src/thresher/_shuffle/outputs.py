"""What the driver knows of stored outputs, and what it tells the tasks that read them."""

from collections.abc import Sequence
from typing import NamedTuple

from thresher._shuffle.fetch import Location


class Stored(NamedTuple):
    """One task's block file. It stays small however many blocks there are: the index is in the file."""

    location: Location
    size: int
    records: int
    digest: int  # equal digests mean equal content, so a rerun that changes its output is noticed
    index_offset: int
    filled: bytes  # a bit per partition of the file, set where it has records
    samples: bytes = b""  # for a total order: some of its keys, each with the number of records it stands for

    def has(self, partition: int) -> bool:
        return bool(self.filled[partition >> 3] >> (partition & 7) & 1)


class Selection(NamedTuple):
    """The records that one task reads: a partition of several block files, in map order."""

    files: list[tuple[Location, int]]  # with the offset of each one's index
    partition: int
    # For a total order, packed one-row columns: the keys after `after`, up to and including `through`.
    after: bytes | None = None
    through: bytes | None = None


def select_whole(output: Stored) -> Selection:
    """A cached partition."""
    return Selection([(output.location, output.index_offset)] if output.records else [], 0)


class Directory:
    """Tells each reducer of a shuffle what to read. It depends on nothing but the map outputs it is made from."""

    def __init__(self, outputs: Sequence[Stored]) -> None:
        self._outputs = [output for output in outputs if output.records]

    def select(self, partition: int) -> Selection:
        files = [(output.location, output.index_offset) for output in self._outputs if output.has(partition)]
        return Selection(files, partition)
