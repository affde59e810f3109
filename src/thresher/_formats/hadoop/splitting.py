"""How Hadoop's input formats divide files, where that differs from `textFile`."""

from collections.abc import Callable, Iterator
from functools import partial

from thresher._formats.files import Cut
from thresher._settings import Settings
from thresher._storage import Dialect, FileSplit, InputFile, SplitGroup, splits

_LARGEST = "mapreduce.input.fileinputformat.split.maxsize"
_LEAST_SEQUENCE_SPLIT = 100 << 10  # the distance between its markers


def old_api(settings: Settings, dialect: Dialect, wanted: int, *, is_text: bool = True) -> Cut:
    if not is_text:
        dialect = dialect._replace(min_split=max(dialect.min_split, _LEAST_SEQUENCE_SPLIT))
    divisible: Callable[[str], bool] | None = None if is_text else lambda _: True
    return partial(splits.by_size, settings=settings, dialect=dialect, wanted=wanted, divisible=divisible)


def new_api(settings: Settings, dialect: Dialect, *, is_text: bool = True) -> Cut:
    """It takes a largest size rather than a number of splits."""
    largest, cut = settings.hadoop.size(_LARGEST, 0), old_api(settings, dialect, 1, is_text=is_text)
    return lambda files: cut([file._replace(block_size=min(file.block_size, largest or 2**63)) for file in files])


def combining(settings: Settings, dialect: Dialect) -> Cut:
    """`CombineTextInputFormat`: with no largest size, everything is one split."""
    largest = settings.hadoop.size(_LARGEST, 0)

    def pieces(file: InputFile) -> list[FileSplit]:
        starts = [0]
        if largest and splits.can_split(file.path, settings, dialect):
            while (left := file.size - starts[-1]) > largest:
                starts.append(starts[-1] + (left // 2 if left < 2 * largest else largest))
        return splits.cut_file(file, starts, settings)

    def cut(files: list[InputFile]) -> Iterator[SplitGroup]:
        return splits.combined((split for file in files for split in pieces(file)), largest)

    return cut
