"""Hadoop's `FieldSelectionMapReduce`, which picks fields as `cut` does."""

import re
from collections.abc import Iterable, Iterator

from thresher._properties import Properties
from thresher.errors import UsageError

_FIELDS = re.compile(r"(\d{1,4})|(\d{0,4})-(\d{0,4})|")


class FieldSelection:
    """Follows a specification such as `4,3:6,1-3,7-`: the key's fields, then the value's, counted from 0."""

    def __init__(self, properties: Properties, side: str, *, ignore_key: bool = False) -> None:
        self._separator = properties.separator("mapreduce.fieldsel.data.field.separator")
        self._ignore_key = ignore_key
        name = f"mapreduce.fieldsel.{side}.output.key.value.fields.spec"
        key, _, value = properties.get(name, "0-:").partition(":")
        self._key_fields, _ = _parse(name, key)  # an open range counts only in the value
        self._value_fields, self._rest = _parse(name, value)

    def mapper(self, key: bytes | int, value: bytes) -> Iterator[tuple[bytes, bytes]]:
        if not self._ignore_key:
            value = (b"%d" % key if isinstance(key, int) else key) + value
        new_key, new_value = self._select(value)
        yield (new_key, new_value) if self._key_fields else (new_value, b"")

    def reducer(self, key: bytes, values: Iterable[bytes]) -> Iterator[tuple[bytes | None, bytes | None]]:
        """Gives None for a side that has no fields, so that the output has no separator."""
        has_value = self._value_fields or self._rest is not None
        for value in values if self._key_fields or has_value else ():
            new_key, new_value = self._select(key + self._separator + value)
            yield new_key if self._key_fields else None, new_value if has_value else None

    def _select(self, line: bytes) -> tuple[bytes, bytes]:
        fields = line.split(self._separator)
        while fields and not fields[-1]:
            fields.pop()
        key, value = (
            [fields[i] if i < len(fields) else b"" for i in some] for some in (self._key_fields, self._value_fields)
        )
        if self._rest is not None:
            value += fields[self._rest :]
        return self._separator.join(key), self._separator.join(value)


def _parse(name: str, text: str) -> tuple[list[int], int | None]:
    """The fields named, and the start of the open range if there is one."""
    fields: list[int] = []
    rest = None
    for item in text.split(","):
        if not (match := _FIELDS.fullmatch(item)):
            raise UsageError(
                f"bad field {item!r} in {name}: expected a number below 10000, or a range such as 2-5 or 3-"
            )
        if match[1]:
            fields.append(int(match[1]))
        elif match[3]:
            fields += range(int(match[2] or 0), int(match[3]) + 1)
        elif item:
            rest = int(match[2] or 0)
    return fields, rest
