"""Rows: tuples with named fields. `native/columns/rows.cpp` has shortcuts for making them and reading a field."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from thresher import _core


class Row(tuple[Any, ...]):
    """A tuple whose fields can also be read by name, as attributes or as keys.

    A row of strings with no names is a template: calling it makes rows with those field names.

    >>> row = Row(name="Ada", born=1815)
    >>> row.name, row["born"], row[0]
    ('Ada', 1815, 'Ada')
    >>> Row("name", "born")("Alan", 1912)
    Row(name='Alan', born=1912)
    """

    __module__ = "thresher"
    __fields__: list[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Row:
        if args and kwargs:
            raise ValueError("a Row takes either values or named values, not both")
        row = super().__new__(cls, kwargs.values() if kwargs else args)
        if kwargs:
            row.__dict__["__fields__"] = list(kwargs)
        return row

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        """The fields by name. With `recursive`, rows among the values or in their lists and dicts become dicts."""
        if (names := self.__dict__.get("__fields__")) is None:
            raise TypeError("this Row has no field names, so it cannot become a dict")
        return dict(zip(names, map(_plain, self) if recursive else self))  # noqa: B905 - a keyword makes the call slow

    def __call__(self, *args: Any) -> Row:
        if len(args) > len(self):
            raise ValueError(f"{self} has {len(self)} fields, but was given {len(args)} values")
        return named_row(self, args)

    def __contains__(self, item: object) -> bool:
        return item in self.__fields__ if "__fields__" in self.__dict__ else super().__contains__(item)

    def __getitem__(self, item: Any) -> Any:
        if not isinstance(item, str):
            return tuple.__getitem__(self, item)
        if item not in self.__dict__.get("__fields__", ()):
            raise ValueError(f"{self} has no field {item!r}")
        return super().__getitem__(self.__fields__.index(item))

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getitem__(self.__dict__["__fields__"].index(name))
        except (LookupError, ValueError):
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: object) -> None:
        if name != "__fields__":
            raise RuntimeError("a Row is read-only")
        self.__dict__[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle files hold this form, so it may name nothing private and has to stay readable.
        return Row, tuple(self), self.__dict__ or None

    def __repr__(self) -> str:
        if "__fields__" not in self.__dict__:
            return f"<Row({', '.join(map(repr, self))})>"
        return f"Row({', '.join(f'{name}={value!r}' for name, value in zip(self.__fields__, self, strict=False))})"


named_row: Callable[[Iterable[str], Iterable[Any]], Row] = _core.named_row


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(recursive=True)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value
