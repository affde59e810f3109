"""The per-record loops of `RDD.stats` and `RDD.sample`."""

from typing import TypeAlias

from thresher._core import Column

Moments: TypeAlias = tuple[int, float, float, float, float]

def add_moments(moments: Moments, numbers: Column, /) -> Moments:
    """Welford's update of (count, mean, sum of squared distances, least, greatest), by an int or float column."""

def draws_between(random_bytes: bytes, low: float, high: float, /) -> Column:
    """Which calls of `Random.random` would have given from `low` to under `high`, given 8 of `randbytes` for each."""
