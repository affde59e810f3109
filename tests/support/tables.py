"""Random tables: columns of one type each, with the values that formats get wrong."""

from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

_PIECES = [*"ab \t,;|\"'\n\r\\=+-@(é😀#", "\r\n", '""', "\ufeff", "\u2028", "\x1f", "1", "NULL", "sep=;"]


def text(rng):
    return "".join(rng.choices(_PIECES, k=rng.choice([0, 1, 1, 2, 3, 8, 70])))


def _moment(rng):
    ends = [datetime(1, 1, 2), datetime(9999, 12, 30, 23, 59, 59, 999_999), datetime(1969, 12, 31, 23, 59, 59, 1)]
    return rng.choice([*ends, datetime(2024, 2, 29) + timedelta(seconds=rng.randrange(10**8))])


def _offset(rng):
    return timezone(timedelta(minutes=rng.choice([0, 120, -570])))


SCALARS = {
    "string": text,
    "boolean": lambda rng: rng.random() < 0.5,
    "int": lambda rng: rng.choice([0, -(2**31), 2**31 - 1, rng.randrange(1000)]),
    "long": lambda rng: rng.choice([-(2**63), 2**63 - 1, 2**53 + 1, -rng.randrange(1000)]),
    "double": lambda rng: rng.choice([-0.0, 5e-324, -1.5e300, 1e16, 0.1 + 0.2, rng.uniform(-9, 9)]),
    "decimal(30,2)": lambda rng: Decimal(rng.choice([10**27 + 1, -5, 0, rng.randrange(10**6)])).scaleb(-2),
    "date": lambda rng: _moment(rng).date(),
    "timestamp_ntz": _moment,
    "timestamp_ltz": lambda rng: _moment(rng).replace(tzinfo=_offset(rng)),
}
IN_JSON = ["string", "boolean", "int", "long", "double"]


class Kind(NamedTuple):
    schema: str
    make: Callable


def random_kind(rng, scalars, depth=2):
    choice = rng.randrange(8 if depth else 5)
    if choice < 5:
        kind = Kind(name := rng.choice(scalars), SCALARS[name])
    elif choice == 5:
        item = random_kind(rng, scalars, depth - 1)
        kind = Kind(f"array<{item.schema}>", lambda rng: [item.make(rng) for _ in range(rng.randrange(3))])
    elif choice == 6:
        a, b = random_kind(rng, scalars, depth - 1), random_kind(rng, scalars, depth - 1)
        kind = Kind(f"struct<a:{a.schema},b:{b.schema}>", lambda rng: {"a": a.make(rng), "b": b.make(rng)})
    else:
        item = random_kind(rng, scalars, 0)
        kind = Kind(
            f"map<string,{item.schema}>", lambda rng: {text(rng): item.make(rng) for _ in range(rng.randrange(3))}
        )
    nones = rng.choice([0, 0, 0.3])
    return kind._replace(make=lambda rng: None if rng.random() < nones else kind.make(rng))


def random_table(rng, scalars=tuple(SCALARS), depth=2):
    """A schema's text, and dicts that fit it."""
    kinds = {f"c {at}": random_kind(rng, scalars, depth) for at in range(rng.choice([1, 2, 5]))}
    rows = [{name: kind.make(rng) for name, kind in kinds.items()} for _ in range(rng.choice([1, 3, 40]))]
    return ", ".join(f"`{name}` {kind.schema}" for name, kind in kinds.items()), rows


def exactly(value):
    """For comparing: 1, 1.0 and True differ, and so do 0.0 and -0.0, but not two spellings of an instant."""
    if isinstance(value, dict):
        return {key: exactly(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(exactly, value))
    return value if isinstance(value, date | Decimal) else repr(value)
