"""Takes secrets out of text that is to be shown or stored."""

import re
from collections.abc import Mapping

_SECRET_NAME = (
    r"(?i)secret|passw|token|credential|(access|account|api|encryption|private)[._-]?key|_key$|^spark\.executorEnv\."
)


def redact(text: str) -> str:
    """`text` without the passwords and query strings of any URLs in it."""
    if "://" not in text:
        return text
    text = re.sub(r"(?i)(https?://)[^/\s:@]+@", r"\1***@", text)  # there, a lone user name is usually a token
    text = re.sub(r"(://[^/\s:@]*):(?!\d+(?:[/?\s]|$))[^\s@]*(?:@[^/\s@]*)*@", r"\1:***@", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*", r"\1?***", text)


def redact_settings(values: Mapping[str, str]) -> dict[str, str]:
    """Settings as they may be logged."""
    return {name: "***" if re.search(_SECRET_NAME, name) else redact(str(value)) for name, value in values.items()}
