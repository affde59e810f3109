"""Typed values from the text of a CSV cell or a folder's name."""

import json
import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from thresher._formats.schema import INTEGER_BITS, TIMESTAMPS, Type
from thresher._formats.values import Misfit, fit

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3})[a-z]*[- ](?P<year>\d{4})",
    r"(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?),? (?P<year>\d{4})",
)


def parse(text: str, kind: Type) -> Any:
    """Nested values are JSON. Raises Misfit."""
    try:
        return _from_json(json.loads(text) if kind.parts else text, kind)
    except (ArithmeticError, ValueError, RecursionError):
        spelling = ""
        if kind.name in ("date", *TIMESTAMPS):
            spelling = "; a date has its year first, as in 2024-01-31, or its month by name"
        elif kind.name in (*INTEGER_BITS, "float", "double", "decimal"):
            spelling = "; a number has no separator but a decimal point, and a missing one is an empty cell"
        raise Misfit(text, f"its type is {kind!s:.200}{spelling}") from None


def _iso(text: str) -> str:
    """With its date as ISO 8601 has it, if the order of day and month is beyond doubt."""
    for pattern in _DATES:
        if found := re.match(pattern, text, re.IGNORECASE):
            month = found["month"].lower()
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            return f"{found['year']}-{number:02}-{int(found['day']):02}{text[found.end() :]}"
    return text


def _from_json(value: Any, kind: Type) -> Any:
    name = kind.name
    if isinstance(value, str) and name != "string":
        if not (text := value.strip().replace("\N{MINUS SIGN}", "-")):
            value = None
        elif name in INTEGER_BITS or name == "decimal":
            value = Decimal(text) if re.fullmatch(r"[-+.0-9eE]+", text) else text
        elif name in ("double", "float") and "_" not in text:
            value = float(text)
        elif name == "boolean":
            value = {"true": True, "false": False}.get(text.lower(), text)
        elif name == "date" or name in TIMESTAMPS:
            read = (date if name == "date" else datetime).fromisoformat
            try:
                value = read(text)
            except ValueError:
                value = read(_iso(text))
    elif name == "array" and isinstance(value, list):
        return [_from_json(item, kind.parts[0]) for item in value]
    elif name == "map" and isinstance(value, dict):
        return {_from_json(key, kind.parts[0]): _from_json(item, kind.parts[1]) for key, item in value.items()}
    elif name == "struct" and isinstance(value, dict) and value.keys() <= set(kind.names):
        return {key: _from_json(value.get(key), part) for key, part in kind.fields.items()}
    return fit(value, kind)
