"""CSV as Spark reads it, which is not as `csvFile` does: nothing is guessed, and a backslash escapes a quote.

pyarrow cuts and converts a batch of plain lines. Any batch with something odd in it is gone through line by line.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from pyspark.sql import types as t

from thresher import _core
from thresher._core import Column
from thresher._core.lines import join
from thresher._formats.schema import parse_schema
from thresher._sql.tasks import texts
from thresher._sql.tasks.files import LineFormat, Malformed

_BLANKS = "".join(map(chr, range(33)))  # what Java trims
# The texts of each type that pyarrow is sure to read as Spark does.
_PLAIN = {
    t.IntegerType: r"-?\d{1,9}",
    t.LongType: r"-?\d{1,18}",
    t.DoubleType: r"-?\d{1,17}(\.\d+)?",
    t.BooleanType: "true|false",
    t.DateType: r"[1-9]\d{3}-\d\d-\d\d",
}


@dataclass
class Csv(LineFormat):
    delimiter: str
    quote: str  # or empty
    escape: str
    comment: str
    has_header: bool
    null: str
    trims: tuple[bool, bool]
    spelling: texts.Spelling
    malformed: Malformed
    whole_files: bool
    names: Sequence[str] = ()  # set before `infer`

    def cut(self, line: str) -> tuple[list[str | None], bool]:
        """The fields, with None for an empty one outside quotes, and whether the last quote was closed."""
        if not (self.quote and self.quote in line):
            return [self._trimmed(field) or None for field in line.split(self.delimiter)], True
        fields: list[str | None] = []
        at, closed = 0, True
        while at <= len(line):
            start = len(line) - len(line[at:].lstrip(_BLANKS.replace(self.delimiter, ""))) if self.trims[0] else at
            if line.startswith(self.quote, start):
                text, at, closed = self._quoted(line, start)
                fields.append(text)
            else:
                at = self._next_delimiter(line, start)
                fields.append(self._trimmed(line[start:at]) or None)
            at += len(self.delimiter)
        return fields, closed

    def _trimmed(self, field: str) -> str:
        field = field.lstrip(_BLANKS) if self.trims[0] else field
        return field.rstrip(_BLANKS) if self.trims[1] else field

    def _next_delimiter(self, line: str, start: int) -> int:
        return found if (found := line.find(self.delimiter, start)) >= 0 else len(line)

    @cached_property
    def _inside_quotes(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        quote, escape = map(re.escape, (self.quote, self.escape or self.quote))
        escaped = f"{escape}([{quote}{escape}])"
        return re.compile(f"(?:{escaped}|[^{quote}])*+"), re.compile(escaped)

    def _quoted(self, line: str, start: int) -> tuple[str, int, bool]:
        inside, escaped = self._inside_quotes
        found = inside.match(line, start + 1)
        assert found
        text, end = escaped.sub(r"\1", found[0]), self._next_delimiter(line, found.end())
        if not line[found.end() + 1 : end].strip(_BLANKS):
            return text, end, found.end() < len(line)
        # Text after the quote shows that it closed nothing, and the field is taken as it stands.
        return self._trimmed(self.quote + text + line[found.end() : end]), end, True

    def is_record(self, line: str) -> bool:
        return bool(line.strip(_BLANKS)) and not (self.comment and line.startswith(self.comment))

    def records(self, lines: Iterator[Column], starts_file: bool) -> Iterator[Column]:
        skip = self.has_header and starts_file
        for batch in self._joined(lines) if self.whole_files else lines:
            if skip:
                first = next((at for at, line in enumerate(batch) if self.is_record(line)), None)
                batch, skip = batch.slice(len(batch) if first is None else first + 1, len(batch)), first is None
            if batch:
                yield batch

    def _joined(self, lines: Iterator[Column]) -> Iterator[Column]:
        held: list[str] = []
        for batch in lines:
            whole = []
            for line in batch:
                is_open = not self.cut(self.quote * bool(held) + line)[1]
                held.append(line)
                if not is_open:
                    whole.append("\n".join(held))
                    held = []
            yield Column(whole)
        if held:
            yield Column(["\n".join(held)])

    def _plain_fields(self, lines: Column, width: int) -> list[Any] | None:
        """Arrays of strings, if every line has `width` fields and no quote but round a whole one."""
        import pyarrow.csv

        odd_options = self.comment or any(self.trims) or self.null or self.whole_files
        if odd_options or width < 2 or lines.kind != "str" or len((self.delimiter + self.quote).encode()) != 2:
            return None
        data, quote, delimiter = join(lines), re.escape(self.quote), re.escape(self.delimiter)
        if self.quote.encode() in data:
            field = f"(?:{quote}[^{quote}{re.escape(self.escape)}\n]*+{quote}|[^{quote}{delimiter}\n]*+)"
            if not re.fullmatch(f"(?:{field}[{delimiter}\n])*+".encode(), data):
                return None
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, quote_char=self.quote),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pyarrow.string()), null_values=[""], strings_can_be_null=True
                ),
            )
        except pyarrow.ArrowInvalid:
            return None
        is_same = len(table) == len(lines) and not data.startswith(b"\xef\xbb\xbf") and not self.delimiter.isspace()
        is_same = is_same or (
            self.delimiter == "\t" and len(table) == len(lines) and not re.search(rb"(?m)^\s*\n", data)
        )
        return [column.combine_chunks() for column in table.columns] if is_same else None

    def _is_plain(self, array: Any, kind: Any) -> bool:
        from pyarrow import compute

        if type(kind) not in _PLAIN or (isinstance(kind, t.DateType) and self.spelling.date_format):
            return False
        return compute.all(compute.match_substring_regex(array, f"^(?:{_PLAIN[type(kind)]})$")).as_py() is not False

    def infer(self, texts_: Iterator[Column]) -> Any:
        guess, kinds = texts.guesser(self.spelling), [t.NullType()] * len(self.names)
        for lines in texts_:
            arrays = self._plain_fields(lines, len(kinds))
            rows = [] if arrays else [self.cut(line)[0] for line in lines if self.is_record(line)]
            for at, kind in enumerate(kinds):
                if isinstance(kind, t.StringType) or (arrays and self._is_plain(arrays[at], kind)):
                    continue
                for text in arrays[at].unique().to_pylist() if arrays else {row[at] for row in rows if at < len(row)}:
                    if text not in (None, self.null) and not isinstance(kind, t.StringType):
                        kinds[at] = kind = texts.wider(kind, guess(text))
        return kinds

    def merge(self, found: Sequence[Any]) -> Any:
        kinds = [reduce(texts.wider, (each[at] for each in found), t.NullType()) for at in range(len(self.names))]
        kinds = [t.StringType() if isinstance(kind, t.NullType) else kind for kind in kinds]
        return t.StructType(list(map(t.StructField, self.names, kinds)))

    def parse(self, lines: Column, schema: Any) -> list[Column]:
        parsed = self.malformed.parsed_fields(schema)
        parsers = [texts.parser(field.dataType, self.spelling) for field in parsed]
        if arrays := self._plain_fields(lines, len(parsed)):
            try:
                fields = list(map(self._converted, arrays, (field.dataType for field in parsed), parsers))
            except ValueError:
                pass
            else:
                if len(parsed) < len(schema):
                    fields.insert(schema.names.index(self.malformed.column), _core.repeat(None, len(lines)))
                return fields
        return self.malformed.rows(schema, (self._parse_line(line, parsers) for line in lines if self.is_record(line)))

    def _converted(self, array: Any, kind: Any, parse: Callable[[str], Any]) -> Column:
        from thresher._formats.parquet.arrays import to_column
        from thresher._formats.parquet.types import arrow_field

        if isinstance(kind, t.StringType) or self._is_plain(array, kind):
            (ours,) = parse_schema(f"value {kind.simpleString()}").parts
            return to_column(array.cast(arrow_field("", ours).type), ours)
        return Column([None if text is None else parse(text) for text in array.to_pylist()])

    def _parse_line(self, line: str, parsers: list[Callable[[str], Any]]) -> tuple[list[Any], str | None]:
        fields = self.cut(line)[0]
        values: list[Any] = [None] * len(parsers)
        is_malformed = len(fields) != len(parsers)
        for at, (text, parse) in enumerate(zip(fields, parsers, strict=False)):
            try:
                values[at] = None if text is None or text == self.null else parse(text)
            except ValueError:
                is_malformed = True
        return values, line if is_malformed else None
