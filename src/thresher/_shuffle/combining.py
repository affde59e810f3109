"""Combining the values of each key with a binary function."""

from typing import Literal, TypeAlias

# A reducer that runs unboxed. With `a` the value so far and `b` the next: a + b, min(a, b), max(a, b), a, b;
# "rmin" and "rmax" are min(b, a) and max(b, a), which differ on ties and NaN. A tuple folds field by field.
Fold: TypeAlias = Literal["add", "min", "max", "rmin", "rmax", "first", "last"] | tuple["Fold", ...]
