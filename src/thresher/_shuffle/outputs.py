"""What the driver knows of stored outputs, and what it tells the tasks that read them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from thresher._shuffle.fetch import Location

# An index has this many bytes for each partition that has records, in their order.
SLOT_BYTES = 24


class Stored(NamedTuple):
    """One task's block file. It stays small however many blocks there are: the index is in the file."""

    location: Location
    size: int
    records: int
    digest: int  # equal digests mean equal content, so a rerun that changes its output is noticed
    index_offset: int
    filled: int | tuple[int, ...]  # the partitions that have records; see `compactly`
    samples: bytes = b""  # for a total order: some of its keys, each with the number of records it stands for


def compactly(partitions: Sequence[int]) -> int | tuple[int, ...]:
    """Rising numbers as a bit each, or as they are if they are few and far between."""
    if not partitions or 64 * len(partitions) < partitions[-1]:
        return tuple(partitions)
    bits = bytearray(partitions[-1] // 8 + 1)
    for partition in partitions:
        bits[partition >> 3] |= 1 << (partition & 7)
    return int.from_bytes(bits, "little")


class Selection(NamedTuple):
    """The records that one task reads: a partition of several block files, in map order."""

    files: list[tuple[Location, int]]  # with the offset of the partition's slot in each one's index
    partition: int
    # For a total order, packed one-row columns: the keys after `after`, up to and including `through`.
    after: bytes | None = None
    through: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The driver pickles an entry for every map of every reducer, and plain tuples cost a fifth of named ones."""
        return _selection, ([(node, name, slot) for (node, name), slot in self.files], *self[1:])


def _selection(files: list[tuple[str, str, int]], *rest: Any) -> Selection:
    return Selection([(Location(node, name), slot) for node, name, slot in files], *rest)


def select_whole(output: Stored) -> Selection:
    """A cached partition."""
    return Selection([(output.location, output.index_offset)] if output.records else [], 0)


class Directory:
    """Tells each reducer of a shuffle what to read. It depends on nothing but the map outputs it is made from."""

    def __init__(self, outputs: Sequence[Stored]) -> None:
        # Each entry starts with its map's number. A reducer costs nothing for a sparse map that has nothing for it.
        self._dense: list[tuple[int, Location, int, int]] = []
        self._sparse: dict[int, list[tuple[int, Location, int]]] = {}
        for number, (location, _, _, _, index, filled, _) in enumerate(outputs):
            if isinstance(filled, int):
                self._dense.append((number, location, index, filled))
            else:
                for rank, partition in enumerate(filled):
                    self._sparse.setdefault(partition, []).append((number, location, index + SLOT_BYTES * rank))

    def select(self, partition: int) -> Selection:
        own = 1 << partition if self._dense else 0
        earlier = own - 1
        found = [
            (number, location, index + SLOT_BYTES * (filled & earlier).bit_count())
            for number, location, index, filled in self._dense
            if filled & own
        ]
        if partition in self._sparse:
            found = sorted(found + self._sparse[partition])
        return Selection([entry[1:] for entry in found], partition)
