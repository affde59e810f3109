"""A reducer is called once for each key, even where `<` does not order the keys."""

import dataclasses
import random
from collections import Counter, namedtuple
from decimal import Decimal
from math import nan

import pytest

from thresher import Job
from thresher.errors import JobFailed

Point = namedtuple("Point", "x y", module="__main__")
SETS = [frozenset(members) for members in ("ab", "cd", "a", "", [1, "a", None], [(1, 2), frozenset("z")], [-1], [-2])]


def count(keys, tmp_path, **members):
    """Three maps, each of which spills, yield the keys in a random order."""
    rng = random.Random(1)
    chosen = [rng.randrange(len(keys)) for _ in range(6000)]
    for number in range(3):
        (tmp_path / str(number)).write_text("".join(f"{index}\n" for index in chosen[number::3]))

    class Counting(Job):
        reducers = 2

        def mapper(self, offset, line):
            yield keys[int(line)], Counter([int(line)])

        def reducer(self, key, counts):
            yield key, sum(counts, Counter())

    job = type("Counting", (Counting,), members)()
    return job.run(tmp_path, conf={"thresher.memory": "400k", "spark.master": "local[2]"}).pairs, Counter(chosen)


@pytest.mark.parametrize(
    "keys",
    [
        SETS,
        [(1, Point(members, "x")) for members in SETS],
        [nan, None, 2.5, -1.0, 7, float("inf"), Decimal("nan")],
        [("a", nan), ("a", 1.0), ("a", 0.5), ("b", 1.0)],
    ],
    ids=["sets", "nested sets", "NaN", "nested NaN"],
)
def test_each_key_is_reduced_once(keys, tmp_path):
    pairs, expected = count(keys, tmp_path, combiner=lambda self, key, counts: [(key, sum(counts, Counter()))])
    assert sum((counts for _, counts in pairs), Counter()) == expected
    for index, key in enumerate(keys):
        found = [(given, counts) for given, counts in pairs if index in counts]
        if "nan" in repr(key).lower():  # it equals nothing
            assert {repr(given) for given, _ in found} == {repr(key)}
        else:
            assert found == [(key, {index: expected[index]})]
            assert type(found[0][0]) is type(key)


def test_a_class_with_no_total_order_is_refused_by_name(tmp_path):
    @dataclasses.dataclass(order=True, frozen=True)
    class Basket:
        items: frozenset

    with pytest.raises(JobFailed, match="keys of type Basket cannot be grouped"):
        count([Basket(members) for members in SETS], tmp_path)
