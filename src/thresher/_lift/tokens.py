"""Cutting text at any of several delimiters, which no method of `str` does."""

from typing import AnyStr


class SplitOn:
    """A liftable function from a str or bytes to its non-empty pieces between ASCII delimiters.

    >>> SplitOn(" ,")("a, b c")
    ['a', 'b', 'c']
    """

    __slots__ = ("_delimiters",)

    def __init__(self, delimiters: str) -> None:
        if not delimiters or not delimiters.isascii():
            raise ValueError(f"delimiters must be one or more ASCII characters, not {delimiters!r}")
        self._delimiters = delimiters

    @property
    def delimiters(self) -> str:
        return self._delimiters

    def __call__(self, text: AnyStr) -> list[AnyStr]:
        marks = self._delimiters if isinstance(text, str) else self._delimiters.encode()
        first = marks[:1]
        for at in range(1, len(marks)):
            text = text.replace(marks[at : at + 1], first)
        return [piece for piece in text.split(first) if piece]

    def __reduce__(self) -> tuple[type["SplitOn"], tuple[str]]:
        return SplitOn, (self._delimiters,)

    def __repr__(self) -> str:
        return f"SplitOn({self._delimiters!r})"
