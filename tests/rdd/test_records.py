"""A script's own record classes travel by value, and still stay columnar through caches, shuffles and files."""

import dataclasses
import sys
import typing
from collections import namedtuple
from datetime import date, timedelta
from decimal import Decimal
from operator import add

import cloudpickle
import pytest
from support.lifting import steps_of
from support.workspaces import workspace

from thresher import Row
from thresher._core import Column
from thresher._lift import run_steps
from thresher._records import records
from thresher._records.report import Report
from thresher._shuffle.blocks import BlockWriter
from thresher._shuffle.caches import write_cached
from thresher._shuffle.outputs import Selection
from thresher._shuffle.reading import Reader

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test

SIZE = 6000
Plain = namedtuple("Plain", "day store price")


class Typed(typing.NamedTuple):
    day: date
    store: str
    price: Decimal


class Extended(Plain):
    def label(self):
        return self.store.upper()


@dataclasses.dataclass
class Loose:
    day: date
    store: str
    price: Decimal


@dataclasses.dataclass(frozen=True, slots=True)
class Sealed:
    day: date
    store: str
    price: Decimal


def fields(n):
    return date(2024, 1, 1) + timedelta(n % 40), f"store{n % 7}", Decimal(n) * Decimal("0.50")


@pytest.mark.parametrize("make", [Row(*Plain._fields), Plain, Typed, Extended, Loose, Sealed], ids=repr)
def test_records_come_back_from_a_cache_a_shuffle_and_a_file(sc, make, tmp_path):
    assert "any" not in sc.range(1).map(lambda n: Column([make(*fields(n))]).kinds).first()
    expected = [make(*fields(n)) for n in range(SIZE)]
    totals = {}
    for sale in expected:
        totals[sale.day] = totals.get(sale.day, 0) + sale.price

    # One is made by kernels, and the other by CPython.
    for sales in (
        sc.range(SIZE, numSlices=2).map(lambda n: make(*fields(n))),
        sc.parallelize(expected).mapPartitions(list),
    ):
        sales = sales.cache()
        assert repr(sales.collect()) == repr(expected)
        assert {type(sale) for sale in sales.take(1)} == {type(expected[0])}
        moved = sales.keyBy(lambda sale: sale.store).partitionBy(5).values()
        assert repr(moved.map(lambda sale: (sale.day, sale.price)).reduceByKey(add).sortByKey().collect()) == repr(
            sorted(totals.items())
        )
    sales.saveAsPickleFile(str(tmp_path / "saved"))
    assert sc.pickleFile(str(tmp_path / "saved")).collect() == expected


def test_a_query_reads_only_its_fields_of_a_cache(tmp_path):
    rows = [Row(n=n, padding="x" * 200, day=date(2024, 1, 1)) for n in range(30_000)]
    parts = rows, [1, "odd"], rows[:3], [{"n": n, "m": None} for n in range(300)]
    space = workspace(tmp_path)
    with BlockWriter(space) as writer:
        for part in parts:
            write_cached(writer, Column(part), 0)
        stored = writer.finish(sum(map(len, parts)))

    def cached():
        return Reader([Selection(range(1), [(stored.location, stored.index_offset)])]).cached(0, space)

    steps = steps_of(("map", lambda record: record["n"] if not isinstance(record, (int, str)) else -1))
    expected = [*range(30_000), -1, -1, 0, 1, 2, *range(300)]
    assert list(records(run_steps(steps, cached(), Report()))) == expected
    assert space.report.counters["cache_read_bytes"] < stored.size / 20
    assert repr(list(records(cached()))) == repr([record for part in parts for record in part])
