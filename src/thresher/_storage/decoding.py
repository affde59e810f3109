"""Turning a file's bytes into text, and what becomes of those that are not valid in its encoding."""

import codecs
import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from thresher._core import Column
from thresher._core.lines import repair
from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._storage.dialects import Dialect
from thresher._storage.splits import FileSplit
from thresher._storage.streams import open_input
from thresher.errors import InputError

# Takes a line that is left out, its offset, and why.
SetAside: TypeAlias = Callable[[bytes, int, str], None]

_CAUSES = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "it starts as UTF-32 does, so try --encoding utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "it starts as UTF-16 does, so try --encoding utf-16",
    (b"\x1f\x8b",): "it starts as gzip data does, but only a name that ends in .gz is unpacked",
    (b"PK\x03\x04",): "it starts as a zip file does; if it is a workbook, save it as CSV",
    (b"PAR1",): "it starts as a Parquet file does, which parquetFile reads",
}


def likely_cause(split: FileSplit, settings: Settings) -> str | None:
    """Why a file does not read as text, if its first bytes tell."""
    head = b""
    if settings.encoding == "utf-8":
        with suppress(InputError), open_input(split.path, settings) as stream:
            head = stream.read(4)
    return next((cause for signatures, cause in _CAUSES.items() if head.startswith(signatures)), None)


def _advice(split: FileSplit, settings: Settings) -> str:
    return likely_cause(split, settings) or "if it is in another encoding, name that with --encoding"


def warn_of_invalid_bytes(split: FileSplit, settings: Settings, report: Report, fate: str = "read as U+FFFD") -> None:
    if not any(note.get("topic") == "encoding" for note in report.notes):
        text = f"{split} has bytes that are not valid {settings.encoding.upper()}, and they were {fate}"
        report.note("warning", topic="encoding", text=f"{text}; {_advice(split, settings)}")


def invalid_bytes(split: FileSplit, settings: Settings, offset: int) -> InputError:
    """`offset` counts the file's bytes as they are once unpacked."""
    problem = f"{split} is not valid {settings.encoding.upper()} at byte {offset:,}"
    return InputError(f"{problem}; {_advice(split, settings)}")


def _is_strict(dialect: Dialect) -> bool:
    return dialect.invalid_bytes in ("refuse", "keep")


class LineDecoder:
    """For the batches of lines that the core has not already found to be valid UTF-8."""

    def __init__(
        self, split: FileSplit, settings: Settings, dialect: Dialect, report: Report, set_aside: SetAside | None
    ) -> None:
        self._split, self._settings, self._dialect, self._report = split, settings, dialect, report
        self._set_aside = set_aside
        self._may_be_text = False

    def decode(self, lines: Column, starts: Column) -> tuple[Column, Column]:
        """Lines as str, unless their bytes are to be kept, and the offsets of those that were not set aside."""
        split, settings, rule = self._split, self._settings, self._dialect.invalid_bytes
        if _is_strict(self._dialect) and not self._may_be_text:
            # In a workbook or in UTF-16 it is not a few lines that are wrong.
            if cause := likely_cause(split, settings):
                raise InputError(f"{split} is not text in UTF-8: {cause}")
            self._may_be_text = True
        if settings.encoding == "utf-8" and rule != "refuse":
            if rule == "keep":
                warn_of_invalid_bytes(split, settings, self._report, "kept as they are")
                return lines, starts
            if rule == "replace":
                warn_of_invalid_bytes(split, settings, self._report)
            return repair(lines, rule == "latin1"), starts
        if _is_strict(self._dialect):
            return self._decode_strictly(lines, starts)
        decoded = [line.decode(settings.encoding, "replace") for line in lines]
        if "\ufffd" in "".join(decoded):
            warn_of_invalid_bytes(split, settings, self._report)
        return Column(decoded), starts

    def _decode_strictly(self, lines: Column, starts: Column) -> tuple[Column, Column]:
        encoding, decoded, offsets = self._settings.encoding, [], []
        for line, start in zip(lines, starts, strict=True):
            try:
                decoded.append(line.decode(encoding))
                offsets.append(start)
            except UnicodeDecodeError as error:
                if not self._set_aside:
                    mark = 0 if start else len(self._stripped_mark())
                    raise invalid_bytes(self._split, self._settings, start + mark + error.start) from None
                self._set_aside(line, start, f"it is not valid {encoding.upper()}")
        return Column(decoded), Column(offsets)

    def _stripped_mark(self) -> bytes:
        with open_input(self._split.path, self._settings) as stream:
            return codecs.BOM_UTF8 if stream.read(3) == codecs.BOM_UTF8 else b""


class Transcoding(io.RawIOBase):
    """A stream in the settings' encoding, as valid UTF-8."""

    def __init__(
        self, source: io.RawIOBase, split: FileSplit, settings: Settings, dialect: Dialect, report: Report
    ) -> None:
        self._source, self._split, self._settings, self._report = source, split, settings, report
        self._strict = _is_strict(dialect)
        self._decoder = codecs.getincrementaldecoder(settings.encoding)("strict" if self._strict else "replace")
        self._consumed = 0
        self._pending = memoryview(b"")
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._pending and not self._ended:
            data = self._source.read(BATCH_BYTES)
            self._ended, self._consumed = not data, self._consumed + len(data or b"")
            try:
                text = self._decoder.decode(data or b"", self._ended)
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError) and self._strict:
                    offset = self._consumed - len(error.object) + error.start
                    raise invalid_bytes(self._split, self._settings, offset) from None
                encoding = self._settings.encoding
                raise InputError(f"cannot read {self._split} with --encoding {encoding}: {error}") from None
            if not self._strict and "\ufffd" in text:
                warn_of_invalid_bytes(self._split, self._settings, self._report)
            self._pending = memoryview(text.encode(errors="replace"))
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count

    def close(self) -> None:
        self._source.close()
        super().close()
