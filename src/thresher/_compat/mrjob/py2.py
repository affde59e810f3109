"""Names that jobs written for both Python 2 and 3 import."""

__all__ = ["PY2", "integer_types", "string_types", "to_unicode", "xrange"]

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
