"""What the driver knows of stored outputs, and what it tells the tasks that read them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from thresher._shuffle.fetch import Location

# An index has this many bytes for each directory that has blocks, in their order.
SLOT_BYTES = 24
# Up to this many partitions each have a task, and blocks, of their own.
FEW_PARTITIONS = 64
_WIDEST_BAND = 1024
# A task reads about this much of a band at a time, counted as stored.
_SELECTION_BYTES = 1 << 20


def band_width(reducers: int) -> int:
    """How many partitions share a directory, in a shuffle with no order."""
    return 1 if reducers <= FEW_PARTITIONS else min(-(-2 * reducers // FEW_PARTITIONS), _WIDEST_BAND)


class Stored(NamedTuple):
    """One task's block file. It stays small however many blocks there are: the index is in the file."""

    location: Location
    size: int
    records: int
    digest: int  # equal digests mean equal content, so a rerun that changes its output is noticed
    index_offset: int
    filled: int | tuple[int, ...]  # the directories that have blocks; see `compactly`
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
    """Partitions that a task reads together, from one directory of several block files."""

    partitions: range
    files: list[tuple[Location, int]]  # in map order, with the offset of the directory's slot in each one's index
    directory: int = 0
    width: int = 1  # of the directory's band
    is_shared: bool = False  # whether its blocks may depend on which partitions shared a task
    is_cached: bool = False
    # For a total order, packed one-row columns: a partition has the keys after one, up to and including the next.
    bounds: Sequence[bytes | None] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """The driver pickles an entry for every map of every reducer, and plain tuples cost a fifth of named ones."""
        return _selection, (self.partitions, [(node, name, slot) for (node, name), slot in self.files], *self[2:])


def _selection(partitions: range, files: list[tuple[str, str, int]], *rest: Any) -> Selection:
    return Selection(partitions, [(Location(node, name), slot) for node, name, slot in files], *rest)


def select_cached(outputs: Iterable[tuple[range, Stored]], wanted: range) -> Iterator[Selection]:
    """The outputs are in order, each after the partitions that it holds."""
    for run, output in outputs:
        if output.records:
            partitions = range(max(run.start, wanted.start), min(run.stop, wanted.stop))
            yield Selection(partitions, [(output.location, output.index_offset)], is_cached=True)


class Directory:
    """Tells each reducer of a shuffle what to read. It depends on nothing but the map outputs it is made from."""

    def __init__(self, outputs: Sequence[Stored], maps: int, reducers: int, is_ordered: bool) -> None:
        self._width = 1 if is_ordered else band_width(reducers)
        self._is_shared = max(maps, reducers) > FEW_PARTITIONS
        self._together = max(_SELECTION_BYTES * reducers // (sum(output.size for output in outputs) + 1), 1)
        # Each entry starts with its map's number. A reducer costs nothing for a sparse map that has nothing for it.
        self._dense: list[tuple[int, Location, int, int]] = []
        self._sparse: dict[int, list[tuple[int, Location, int]]] = {}
        for number, (location, _, _, _, index, filled, _) in enumerate(outputs):
            if isinstance(filled, int):
                self._dense.append((number, location, index, filled))
            else:
                for rank, directory in enumerate(filled):
                    self._sparse.setdefault(directory, []).append((number, location, index + SLOT_BYTES * rank))

    def select(self, runs: Iterable[range]) -> Iterator[Selection]:
        """For partitions in rising order. Those that are known to be empty are left out."""
        width = self._width
        for run in runs:
            for band in range(run.start // width, run[-1] // width + 1):
                if files := self._files(band):
                    wanted = range(max(run.start, band * width), min(run.stop, (band + 1) * width))
                    for start in range(0, len(wanted), self._together):
                        yield Selection(wanted[start : start + self._together], files, band, width, self._is_shared)

    def _files(self, directory: int) -> list[tuple[Location, int]]:
        own = 1 << directory if self._dense else 0
        earlier = own - 1
        found = [
            (number, location, index + SLOT_BYTES * (filled & earlier).bit_count())
            for number, location, index, filled in self._dense
            if filled & own
        ]
        if directory in self._sparse:
            found = sorted(found + self._sparse[directory])
        return [entry[1:] for entry in found]
