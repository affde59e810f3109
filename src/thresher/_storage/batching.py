"""Feeding a splitter from a stream, without holding a line that turns out to be too long."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TypeAlias

from thresher._core import Column
from thresher._core.lines import Splitter
from thresher._settings import Settings
from thresher._storage.failures import DamagedInput
from thresher.errors import InputError

ReadInto: TypeAlias = Callable[[memoryview], int | None]

# Of a line that outgrows this, the rest waits in scratch space until its length is known.
_LONG_LINE_BYTES = 8 << 20


def line_batches(splitter: Splitter, readinto: ReadInto, settings: Settings, name: str) -> Iterator[Column]:
    """`name` is for the error on a long line."""
    put_back: ReadInto | None = None
    measured = None
    with ExitStack() as spools:
        while not splitter.done:
            try:
                if splitter.held > _LONG_LINE_BYTES and splitter.ready and measured != splitter.position:
                    spools.close()  # the last one ended within a block of the last long line, so it has been read
                    put_back, measured = _measure(splitter, readinto, spools, settings, name), splitter.position
                space = splitter.space()
                splitter.advance((put_back and put_back(space)) or readinto(space) or 0)
            except DamagedInput:
                if lines := splitter.take():  # what came before the damage counts, if the rest is to be ignored
                    yield lines
                raise
            if splitter.ready and (lines := splitter.take()):
                yield lines
    if splitter.too_long:
        raise _too_long(splitter, settings, name)


def _measure(splitter: Splitter, readinto: ReadInto, spools: ExitStack, settings: Settings, name: str) -> ReadInto:
    """Reads on to the end of the unfinished line, and gives a reader of the same bytes."""
    import os
    import tempfile

    folder = settings.scratch_folder
    spool = spools.enter_context(tempfile.TemporaryFile(dir=folder if os.path.isdir(folder) else None))  # noqa: SIM115
    probe, end = splitter.probe(), None
    while end is None and probe.position - splitter.position <= settings.max_line_bytes:
        space = probe.space()
        probe.advance(count := readinto(space) or 0)
        spool.write(space[:count])
        if probe.ready and (lines := probe.take()):
            end = probe.offsets(lines)[0] + len(lines[0])
    if end is None or end - splitter.position > settings.max_line_bytes:
        raise _too_long(splitter, settings, name)
    splitter.expect(end - splitter.position)
    spool.seek(0)
    return spool.readinto


def _too_long(splitter: Splitter, settings: Settings, name: str) -> InputError:
    return InputError(
        f"the line at byte {splitter.position:,} of {name} is longer than {settings.max_line_bytes:,} bytes; "
        "raise thresher.maxLineBytes if it really is one line"
    )
