"""Accumulators: tasks add to them, and the driver reads them."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Mapping
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from thresher._lift import COUNTERS
from thresher._plan import runtime
from thresher._plan.snapshot import pin

T = TypeVar("T")

_ids = itertools.count()
_on_driver: WeakValueDictionary[int, Accumulator[Any]] = WeakValueDictionary()
_lock = threading.RLock()


class AccumulatorParam(Generic[T]):
    """Subclass it to accumulate something other than numbers."""

    def zero(self, value: T) -> T:
        """What each task starts from, given the accumulator's value: a zero vector of the same length, say."""
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        """The sum of the two. It may change `value1` and return that."""
        raise NotImplementedError


class AddingAccumulatorParam(AccumulatorParam[Any]):
    """Adds with `+=`."""

    def __init__(self, zero_value: Any) -> None:
        self.zero_value = zero_value

    def zero(self, value: Any) -> Any:
        return self.zero_value

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1 += value2
        return value1


class Accumulator(Generic[T]):
    """Made by `SparkContext.accumulator`. Each task's additions count once, however many attempts it takes.

    A transformation adds again each time that it is computed again.

    >>> total = sc.accumulator(0)
    >>> sc.parallelize([1, 2, 3]).foreach(total.add)
    >>> total.value
    6
    """

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        self.aid = aid
        self.accum_param = accum_param
        self._value = value  # in a task, the zero to start from

    @property
    def value(self) -> T:
        """The total so far. Only the driver can read or set it."""
        self._check_on_driver()
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._check_on_driver()
        self._value = value

    def add(self, term: Any) -> None:
        """Adds to the total; so does `+=`."""
        if runtime.current is None:
            with _lock:
                self._value = self.accum_param.addInPlace(self._value, term)
        else:
            updates = runtime.current.accumulators
            so_far = updates[self.aid] if self.aid in updates else self.accum_param.zero(self._value)
            updates[self.aid] = self.accum_param.addInPlace(so_far, term)

    def __iadd__(self, term: Any) -> Accumulator[T]:
        self.add(term)
        return self

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self._value}>"

    def __reduce__(self) -> tuple[Any, ...]:
        pin(self)
        return Accumulator, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    def _check_on_driver(self) -> None:
        if runtime.current is not None:
            raise RuntimeError("a task can only add to an Accumulator; its value is known on the driver alone")


def _adds_ints(accumulator: Accumulator[Any]) -> bool:
    param = accumulator.accum_param
    return type(param) is AddingAccumulatorParam and type(param.zero_value) is int


COUNTERS[Accumulator.add] = _adds_ints


def create(value: T, param: AccumulatorParam[T] | None) -> Accumulator[T]:
    if param is None:
        if not (kinds := [kind for kind in (int, float, complex) if isinstance(value, kind)]):
            raise TypeError(f"an accumulator of {type(value).__name__} needs an AccumulatorParam")
        param = AddingAccumulatorParam(kinds[0]())
    accumulator = Accumulator(next(_ids), value, param)
    _on_driver[accumulator.aid] = accumulator
    return accumulator


def apply_updates(updates: Mapping[int, Any]) -> None:
    """Takes in what a winning attempt added."""
    for aid, update in updates.items():
        if (accumulator := _on_driver.get(aid)) is not None:
            accumulator.add(update)
