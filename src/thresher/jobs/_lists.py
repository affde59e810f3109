"""Lines that hold a list in brackets, as textbooks write them: `[milk, bread]`, or `url1 {jaguar, fast}`."""

import re
from contextlib import suppress

_LABEL = r"""("[^"]*"|'[^']*'|[^\s\[\]{}(),;|"']+?(?: \d+)?)"""
# Brackets inside the list have to be in quotes. A list in round brackets has no label, or `milk (2%)` would be one.
_LIST = re.compile(
    rf"""\s*+(?:{_LABEL}\s*+(?:[:,=→]|->|=>)?\s*+)?(?:\[(\s*+["'].*|[^\[\]]*)\]|\{{(\s*+["'].*|[^{{}}]*)\}})[\s,;]*"""
    r"""|\s*+\((\s*+["'].*|[^()]*)\)[\s,;]*"""
)


def as_list(line: str) -> tuple[str, str] | None:
    """The label, which may be empty, and the text between the brackets. None for any other line."""
    if not (match := _LIST.fullmatch(line)):
        return None
    label, *insides = match.groups("")
    return label.strip("\"'"), "".join(insides)


def quoted_items(inside: str) -> list[str] | None:
    """The items of a list that JSON or Python wrote, if it is one of strings."""
    if inside.lstrip().startswith(("'", '"')):
        import ast
        import json

        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError):
                return list(map(str, parse(f"[{inside}]")))
    return None
