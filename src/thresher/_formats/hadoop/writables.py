"""Hadoop's standard Writables: to and from Python values as PySpark converts them, and as Java prints them."""

import math
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._core.lines import repair
from thresher.errors import UsageError

PACKAGE = "org.apache.hadoop.io."
_INT = struct.Struct(">i")
# The numbers by which a MapWritable knows some classes. It lists the others itself.
_CLASS_IDS = {
    "BooleanWritable": -126,
    "BytesWritable": -125,
    "FloatWritable": -124,
    "IntWritable": -123,
    "LongWritable": -122,
    "MapWritable": -121,
    "NullWritable": -119,
    "Text": -116,
    "VIntWritable": -114,
    "VLongWritable": -113,
}


class Writable(NamedTuple):
    name: str
    types: tuple[type, ...]  # of the values that it can hold
    read: Callable[[bytes, int], tuple[Any, int]]  # the value at an offset, and where it ends
    write: Callable[[Any], bytes]

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


def read_vint(data: bytes, at: int) -> tuple[int, int]:
    """The first byte is a small number, or tells the sign and how many bytes follow."""
    if (first := (data[at] ^ 128) - 128) >= -112:
        return first, at + 1
    end = at + 1 + (-120 - first if first < -120 else -112 - first)
    number = int.from_bytes(data[at + 1 : end])
    return ~number if first < -120 else number, end


def write_vint(number: int) -> bytes:
    if -112 <= number <= 127:
        return bytes([number & 255])
    base, magnitude = (-120, ~number) if number < 0 else (-112, number)
    digits = magnitude.to_bytes(8).lstrip(b"\0")
    return bytes([(base - len(digits)) & 255]) + digits


def _read_text_bytes(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = (data[at], at + 1) if data[at] < 128 else read_vint(data, at)
    return data[at : at + size], at + size


def _read_text(data: bytes, at: int) -> tuple[str, int]:
    text, at = _read_text_bytes(data, at)
    try:
        return text.decode(), at
    except UnicodeDecodeError:
        return repair(Column([text]))[0], at


def write_text(text: str | bytes) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return write_vint(len(data)) + data


def _read_bytes(data: bytes, at: int) -> tuple[bytearray, int]:
    end = at + 4 + _INT.unpack_from(data, at)[0]
    return bytearray(data[at + 4 : end]), end


def _fixed(name: str, code: str, *types: type) -> Writable:
    layout = struct.Struct(f">{code}")
    unpack, size = layout.unpack_from, layout.size
    return Writable(name, types, lambda data, at: (unpack(data, at)[0], at + size), layout.pack)


def _read_map(data: bytes, at: int) -> tuple[dict[Any, Any], int]:
    classes = {number & 255: name for name, number in _CLASS_IDS.items()}
    count, at = data[at], at + 1
    for _ in range(count):
        end = at + 3 + int.from_bytes(data[at + 1 : at + 3])
        classes[data[at]], at = data[at + 3 : end].decode(), end
    count, at, items = _INT.unpack_from(data, at)[0], at + 4, []
    for _ in range(2 * count):
        item, at = named(classes.get(data[at], "in a MapWritable")).read(data, at + 1)
        items.append(item)
    keys = (bytes(key) if isinstance(key, bytearray) else key for key in items[::2])
    return dict(zip(keys, items[1::2], strict=True)), at


def _write_map(value: dict[Any, Any]) -> bytes:
    listed: dict[str, int] = {}
    body = bytearray(_INT.pack(len(value)))
    for item in (side for pair in value.items() for side in pair):
        writable = for_value(item)
        body.append((_CLASS_IDS.get(writable.name) or listed.setdefault(writable.name, len(listed) + 1)) & 255)
        body += writable.write(item)
    names = (struct.pack(">BH", n, len(PACKAGE + name)) + (PACKAGE + name).encode() for name, n in listed.items())
    return bytes([len(listed)]) + b"".join(names) + body


# The first that can hold a value is the one that PySpark would choose.
_ALL = (
    Writable("NullWritable", (type(None),), lambda data, at: (None, at), lambda _: b""),
    _fixed("BooleanWritable", "?", bool),
    _fixed("IntWritable", "i", int),
    _fixed("LongWritable", "q", int),
    _fixed("DoubleWritable", "d", float),
    Writable("Text", (str,), _read_text, write_text),
    Writable("BytesWritable", (bytes, bytearray), _read_bytes, lambda data: _INT.pack(len(data)) + data),
    Writable("MapWritable", (dict,), _read_map, _write_map),
    _fixed("FloatWritable", "f", float),
    _fixed("ShortWritable", "h", int),
    _fixed("ByteWritable", "b", int),
    Writable("VIntWritable", (int,), read_vint, write_vint),
    Writable("VLongWritable", (int,), read_vint, write_vint),
)
_BY_NAME = {writable.name: writable for writable in _ALL}
# A Text that Streaming has not decoded.
RAW_TEXT = Writable("Text", (bytes,), _read_text_bytes, write_text)


def named(name: str) -> Writable:
    if writable := _BY_NAME.get(name.strip().removeprefix(PACKAGE)):
        return writable
    raise UsageError(f"the Java class {name} is not supported as a Writable; there are {', '.join(_BY_NAME)}")


def for_value(value: object) -> Writable:
    for writable in _ALL:
        if isinstance(value, writable.types):
            is_wide = writable.name == "IntWritable" and isinstance(value, int) and not -(2**31) <= value < 2**31
            return _BY_NAME["LongWritable"] if is_wide else writable
    raise UsageError(f"no standard Writable can hold a {type(value).__name__}; use saveAsPickleFile, or map it to text")


def java_text(value: object, *, single: bool = False) -> str:
    """What `toString` gives for the value's Writable. `single` is for a FloatWritable."""
    match value:
        case None:
            return "(null)"
        case bool():
            return str(value).lower()
        case float():
            return java_float(value, single=single)
        case bytes() | bytearray():
            return value.hex(" ")
        case dict():
            return "{" + ", ".join(f"{java_text(key)}={java_text(item)}" for key, item in value.items()) + "}"
    for_value(value)  # which refuses any other kind
    return str(value)


def java_float(value: float, *, single: bool = False) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if single:
        shortened = (float(f"{value:.{digits}e}") for digits in range(9))
        value = next(
            each for each in shortened if abs(each) < 3.4028236e38 and struct.pack("f", each) == struct.pack("f", value)
        )
    if not value or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, _, exponent = f"{Decimal(repr(value)).normalize():e}".partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}"
