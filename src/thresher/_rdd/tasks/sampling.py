"""Seeded samples. They draw the same random numbers as PySpark, so a seed picks the same records."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random
from typing import Any

from thresher._core import Column
from thresher._core.statistics import draws_between
from thresher._lift import Member
from thresher._plan.runtime import Runtime
from thresher._plan.transform import Pass, PlainPass
from thresher._records import Chunks, records
from thresher._records.chunks import decoded


def _generator(seed: int, partition: int) -> Random:
    generator = Random(seed ^ partition)
    for _ in range(10):
        generator.randint(0, 1)
    return generator


def _poisson(generator: Random, mean: float) -> int:
    events = 0
    if mean < 20:  # Knuth's product of uniform draws; beyond this, waiting times add up more accurately
        floor, product = math.exp(-mean), generator.random()
        while product > floor:
            events += 1
            product *= generator.random()
    else:
        waited = generator.expovariate(mean)
        while waited < 1:
            events += 1
            waited += generator.expovariate(mean)
    return events


class _Sample(PlainPass):
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def pick(self, generator: Random, items: Iterable[Any]) -> Iterator[Any]:
        """It must not look at the items, which may be row numbers."""
        raise NotImplementedError

    def pick_rows(self, generator: Random, count: int) -> Column:
        return Column(self.pick(generator, range(count)))

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        generator = _generator(self._seed, partition)
        for chunk in decoded(chunks):
            if not isinstance(chunk, Column):
                yield self.pick(generator, chunk)
            elif rows := self.pick_rows(generator, len(chunk)):
                yield chunk.gather(rows)

    def shape(self, sample: Column | None) -> Column | None:
        return sample


class Between(_Sample):
    """Keeps the records whose uniform draw is at least `low` and under `high`."""

    def __init__(self, low: float, high: float, seed: int) -> None:
        super().__init__(seed)
        self._low, self._high = low, high

    def pick(self, generator: Random, items: Iterable[Any]) -> Iterator[Any]:
        low, high, draw = self._low, self._high, generator.random
        return (item for item in items if low <= draw() < high)

    def pick_rows(self, generator: Random, count: int) -> Column:
        return draws_between(generator.randbytes(8 * count), float(self._low), float(self._high))


class WithReplacement(_Sample):
    def __init__(self, mean: float, seed: int) -> None:
        super().__init__(seed)
        self._mean = mean

    def pick(self, generator: Random, items: Iterable[Any]) -> Iterator[Any]:
        return (item for item in items for _ in range(_poisson(generator, self._mean)))


class Stratified(Pass):
    def __init__(self, with_replacement: bool, fractions: Mapping[Any, float], seed: int) -> None:
        self._with_replacement, self._fractions, self._seed = with_replacement, fractions, seed
        self.member = Member([fractions])

    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        copies: Callable[[Random, float], int] = _poisson if self._with_replacement else _bernoulli
        generator = _generator(self._seed, partition)
        yield ((key, value) for key, value in records(chunks) for _ in range(copies(generator, self._fractions[key])))


def _bernoulli(generator: Random, chance: float) -> int:
    return generator.random() < chance


def oversampled_fraction(wanted: int, total: int, with_replacement: bool) -> float:
    """A fraction at which a sample falls short of `wanted` records less than once in 10,000 tries."""
    fraction = wanted / total
    if with_replacement:
        return fraction + (9 if wanted < 12 else 5) * math.sqrt(fraction / total)
    slack = -math.log(5e-5) / total
    return min(1, fraction + slack + math.sqrt(slack * slack + 2 * slack * fraction))
