"""Names that jobs written for both Python 2 and 3 import."""

from io import StringIO
from typing import Any
from urllib.parse import ParseResult, urljoin, urlparse

__all__ = [
    "PY2",
    "ParseResult",
    "StringIO",
    "integer_types",
    "string_types",
    "to_unicode",
    "urljoin",
    "urlparse",
    "xrange",
]

PY2 = False
integer_types = (int,)
string_types = (str,)
xrange = range


def to_unicode(s: str | bytes) -> str:
    """Bytes are read as UTF-8, or else as Latin-1, as mrjob's text protocols read them."""
    if isinstance(s, str):
        return s
    try:
        return s.decode()
    except UnicodeDecodeError:
        return s.decode("latin-1")


def __getattr__(name: str) -> Any:
    # Lazily, as every job imports this module and few want an HTTP client.
    if name not in ("pathname2url", "urlopen"):
        raise AttributeError(f"module 'mrjob.py2' has no attribute {name!r}")
    import urllib.request

    return getattr(urllib.request, name)
