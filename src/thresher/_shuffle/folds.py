"""Reducers that run unboxed, and the table that they run in."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from thresher import _core
from thresher._core import Column, shuffle
from thresher._records.chunks import batches

# A reducer that runs unboxed. With `a` the value so far and `b` the next: a + b, min(a, b), max(a, b), a, b;
# "radd", "rmin" and "rmax" swap a and b; "keep_le" is `a if a <= b else b` and "take_le" is `b if a <= b else a`.
# The ways to write a minimum differ on ties and NaN. A tuple folds field by field.
Fold: TypeAlias = (
    Literal["add", "radd", "min", "max", "rmin", "rmax", "keep_le", "keep_ge", "take_le", "take_ge", "first", "last"]
    | tuple["Fold", ...]
)


class _Firsts:
    """The first value of each key, of any shape."""

    def __init__(self) -> None:
        self._columns: list[Column] = []
        self.nbytes = 0

    def add(self, fresh: Column, values: Column) -> None:
        if fresh:
            self._columns.append(values.gather(fresh).compact())
            self.nbytes += self._columns[-1].nbytes

    def finish(self) -> Column:
        return _core.concat(self._columns)


class _Folded:
    """The running values of a fold."""

    def __init__(self, fold: Fold) -> None:
        self._fields = [_Folded(field) for field in fold] if isinstance(fold, tuple) else []
        self._values = None if isinstance(fold, tuple) else _Firsts() if fold == "first" else shuffle.Accumulators(fold)

    def accepts(self, values: Column) -> bool:
        if self._values is None:
            fields = values.children if values.kind == "tuple" else []
            return len(fields) == len(self._fields) > 0 and all(map(_Folded.accepts, self._fields, fields))
        return isinstance(self._values, _Firsts) or self._values.accepts(values)

    def add(self, ids: Column, fresh: Column, values: Column) -> None:
        if self._values is None:
            for folded, field in zip(self._fields, values.children, strict=True):
                folded.add(ids, fresh, field)
        else:
            self._values.add(fresh if isinstance(self._values, _Firsts) else ids, values)

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in self._fields) if self._values is None else self._values.nbytes

    def finish(self) -> Column:
        return (
            _core.tuples([field.finish() for field in self._fields]) if self._values is None else self._values.finish()
        )


class FoldTable:
    def __init__(self, fold: Fold) -> None:
        self._ids = shuffle.KeyTable()
        self._keys = _Firsts()
        self._values = _Folded(fold)
        self.size = self.rows = 0

    def add(self, pairs: Column) -> bool:
        """Does nothing, and says so, if the keys or values have another shape than the table's."""
        keys, values = pairs.children
        if not self._values.accepts(values) or (numbered := self._ids.number(keys)) is None:
            return False
        ids, fresh = numbered
        self._keys.add(fresh, keys)
        self._values.add(ids, fresh, values)
        self.size += len(fresh)
        self.rows += len(pairs)
        return True

    @property
    def nbytes(self) -> int:
        return self._ids.nbytes + self._keys.nbytes + self._values.nbytes

    def drain(self) -> Iterator[Column]:
        """The pairs in first-seen order. The table is of no more use."""
        del self._ids
        pairs = _core.tuples([self._keys.finish(), self._values.finish()]) if self.size else Column(())
        del self._keys, self._values
        return batches(pairs)
