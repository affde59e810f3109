"""What a job's first step reads: lines, split where mrjob's local runners split them, or whole files."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial

from thresher._formats.files import FileReader, file_source
from thresher._formats.text import text_source
from thresher._plan.dataset import Source
from thresher._plan.runtime import Runtime
from thresher._records import Chunks
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage import MRJOB, FileSplit, InputFile, is_local, splits
from thresher._storage.streams import open_listed, open_split

_LARGEST_SPLIT = 64 << 20
_PIECE_BYTES = 1 << 20


def lines(paths: Sequence[str], settings: Settings, tasks: int) -> Source:
    """Bytes lines, in about `tasks` partitions."""
    return text_source(paths, settings, dialect=MRJOB, binary=True, cut=partial(_cut, settings, tasks), name="input")


def _cut(settings: Settings, tasks: int, files: list[InputFile]) -> Iterator[FileSplit]:
    """Each archive takes one of the tasks, and the other files' bytes are shared among the rest."""
    whole = [not splits.can_split(file.path, settings, MRJOB) for file in files]
    plain_bytes = sum(file.size for file, is_whole in zip(files, whole, strict=True) if not is_whole)
    share = min(max(plain_bytes // max(tasks - sum(whole), 1), 1), _LARGEST_SPLIT)
    for file, is_whole in zip(files, whole, strict=True):
        if is_whole or file.size <= share:
            yield from splits.cut_file(file, [0], settings)
        elif is_local(file.path):
            yield from splits.cut_file(file, _line_starts(file, share, settings), settings, aligned=True)
        else:
            yield from splits.cut_file(file, splits.even_starts(file.size, share), settings)


def _line_starts(file: InputFile, share: int, settings: Settings) -> list[int]:
    """A split ends with the line that brings it to `share` bytes."""
    starts = [0]
    with open_listed(file, settings) as stream:
        while True:
            stream.seek(starts[-1] + share - 1)
            while (piece := stream.readline(_PIECE_BYTES)) and not piece.endswith(b"\n"):
                pass
            if not piece or stream.tell() >= file.size:
                return starts
            starts.append(stream.tell())


def local_paths(paths: Sequence[str], settings: Settings, *, unpack: bool) -> Source:
    """For `mapper_raw`: a partition per file, which holds a local path to read it at and its own path or URL."""
    return file_source(paths, settings, _PathReader(unpack), partial(splits.whole, settings=settings), MRJOB, "input")


class _PathReader(FileReader):
    def __init__(self, unpack: bool) -> None:
        self._unpack = unpack

    def read(self, split: FileSplit, runtime: Runtime) -> Chunks:
        runtime.report.counters.update(input_records=1, input_bytes=split.length)
        name = os.path.basename(split.path)
        unpack = self._unpack and name.endswith(MRJOB.unpacks or ())
        if is_local(split.path) and not unpack:
            _check_unchanged(split, runtime.settings)
            yield [(split.path, split.path)]
            _check_unchanged(split, runtime.settings)
            return
        with tempfile.TemporaryDirectory(dir=runtime.workspace.folder) as folder:
            path = os.path.join(folder, os.path.splitext(name)[0] if unpack else name)
            dialect = MRJOB if unpack else MRJOB._replace(unpacks=())
            with open_split(split, runtime.settings, dialect, Report()) as source, open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
            yield [(path, str(split))]


def _check_unchanged(split: FileSplit, settings: Settings) -> None:
    """For a file that the job opens for itself. Any read checks the pin."""
    with open_listed(split, settings) as stream:
        stream.read(1)
