"""The shuffle against plain Python, with budgets from roomy down to a few records."""

import operator
from functools import reduce
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import anything, exactly, floats, ints, key_shapes, sortable_shapes, texts
from support.workspaces import ROOMY, Shuffle, chunked, workspace

from thresher._core import Column, shuffle
from thresher._records import columns, records
from thresher._shuffle import grouping
from thresher._shuffle.combining import Reducer, Unboxed, combine, combine_partly
from thresher._shuffle.partitioners import FunctionPartitioner, RangePartitioner, portable_hash
from thresher._shuffle.sorting import Sorter

budgets = st.sampled_from([ROOMY, 200_000, 20_000, 2_000])
sizes = st.sampled_from([1, 3, 20, 1000])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shuffle")


@st.composite
def pairs(draw, shapes, values=None):
    """Up to 300 pairs over a few keys. Without `values` they are numbered, which shows their order."""
    keys = draw(st.lists(draw(shapes), min_size=1, max_size=25))
    pool = None if values is None else draw(st.lists(values, min_size=1, max_size=8))
    rng = draw(st.randoms(use_true_random=True))
    return [(rng.choice(keys), rng.choice(pool) if pool else i) for i in range(draw(st.sampled_from([0, 5, 40, 300])))]


def grouped(records):
    groups = {}
    for key, value in records:
        groups.setdefault(key, []).append(value)
    return groups


def assert_same(found, expected, space):
    """Key order is promised only without a spill."""
    found, expected = list(map(exactly, found)), list(map(exactly, expected))
    if space.report.counters["spilled_records"]:
        found, expected = sorted(found), sorted(expected)
    assert found == expected


@given(key_shapes.flatmap(st.lists))
def test_native_placement_is_portable_hash(keys):
    assert shuffle.portable_hashes(Column(keys)).tolist() == list(map(portable_hash, keys))


@given(pairs(sortable_shapes), st.booleans(), budgets, sizes)
def test_sorting_is_stable(folder, records_in, descending, memory, size):
    found = Sorter(workspace(folder, memory), descending).sort(columns(chunked(records_in, size), pairs=True))
    assert exactly(list(records(found))) == exactly(sorted(records_in, key=lambda p: p[0], reverse=descending))


FOLDS = {
    "add": operator.add,
    "min": min,
    "max": max,
    "rmin": lambda a, b: min(b, a),
    "rmax": lambda a, b: max(b, a),
    "first": lambda a, b: a,
    "last": lambda a, b: b,
    ("add", ("max", "first")): lambda a, b: (a[0] + b[0], (max(a[1][0], b[1][0]), a[1][1])),
}


@given(st.data(), st.sampled_from(list(FOLDS)), st.booleans(), budgets, sizes)
def test_combining_folds_each_key_in_order(folder, data, fold, unboxed, memory, size):
    kinds = [ints, texts, ints | st.booleans() | st.just(2**80)]
    if memory == ROOMY:  # a spill may change float rounding, and which NaN wins
        kinds += [floats | st.just(float("nan")), ints | floats]
    values = data.draw(st.sampled_from(kinds))
    if isinstance(fold, tuple):
        values = st.tuples(values, st.tuples(values, anything))
    records_in = data.draw(pairs(key_shapes, values))
    space = workspace(folder, memory)
    reducer = Reducer(None, FOLDS[fold], Unboxed(fold, FOLDS[fold]) if unboxed else None)
    expected = [(key, reduce(FOLDS[fold], values)) for key, values in grouped(records_in).items()]
    assert_same(records(combine(chunked(records_in, size), reducer, reducer, space)), expected, space)
    partly = combine_partly(chunked(records_in, size), reducer, space)
    assert exactly(list(records(combine(partly, reducer, reducer, workspace(folder))))) == exactly(expected)


@given(pairs(key_shapes), budgets, sizes)
def test_combiners_may_change_type_and_mutate(folder, records_in, memory, size):
    space = workspace(folder, memory)
    reducer = Reducer(lambda value: [value], lambda held, value: held.append(value) or held, None)
    found = combine(chunked(records_in, size), reducer, Reducer(None, operator.iadd, None), space)
    assert_same(records(found), grouped(records_in).items(), space)


@given(pairs(key_shapes) | pairs(key_shapes, anything), budgets, sizes)
def test_groups_keep_their_values_in_order(folder, records_in, memory, size):
    space = workspace(folder, memory)
    found = list(records(grouping.group(chunked(records_in, size), space)))
    assert [len(values) for _, values in found] == [len(list(values)) for _, values in found]
    assert_same([(key, list(values)) for key, values in found], grouped(records_in).items(), space)


@given(pairs(key_shapes), st.data(), st.booleans(), st.booleans(), budgets, sizes)
def test_joins_give_every_combination(folder, both, data, keep_left, keep_right, memory, size):
    cut = data.draw(st.integers(0, min(len(both), 100)))
    left, right = both[:cut], [(key, str(value)) for key, value in both[cut : cut + 100]]
    lefts, rights = grouped(left), grouped(right)
    groups = [(key, (lefts.get(key, []), rights.get(key, []))) for key in grouped(left + right)]

    space = workspace(folder, memory)
    found = records(grouping.cogroup([chunked(left, size), chunked(right, size)], space))
    assert_same([(key, tuple(map(list, sides))) for key, sides in found], groups, space)

    found = grouped(records(grouping.join(chunked(left, size), chunked(right, size), keep_left, keep_right, space)))
    expected = grouped(
        (key, (v, w)) for key, (vs, ws) in groups for v in vs or [None] * keep_right for w in ws or [None] * keep_left
    )
    assert_same(found.items(), expected.items(), space)


def exchange(folder, records_in, maps, partitioner, order, memory, size, combiner=None):
    shares = [records_in[i * len(records_in) // maps : (i + 1) * len(records_in) // maps] for i in range(maps)]
    moving = Shuffle(folder, partitioner, order, maps, combiner)
    for share in shares:
        moving.write(share, memory=memory, size=size)
    return [list(records(found)) for found in moving.read(range(partitioner.partitions), workspace(folder, memory))]


counts = st.integers(1, 7)
orders = st.sampled_from(["ascending", "descending"])


@given(pairs(key_shapes) | pairs(key_shapes, anything), counts, counts, budgets, sizes)
def test_an_unordered_shuffle_keeps_map_order(folder, records_in, maps, reducers, memory, size):
    found = exchange(folder, records_in, maps, FunctionPartitioner(reducers), None, memory, size)
    expected = [[p for p in records_in if portable_hash(p[0]) % reducers == r] for r in range(reducers)]
    assert exactly(found) == exactly(expected)


@given(pairs(sortable_shapes), counts, counts, orders, budgets, sizes)
def test_a_sorted_shuffle_sorts_each_partition(folder, records_in, maps, reducers, order, memory, size):
    found = exchange(folder, records_in, maps, FunctionPartitioner(reducers), order, memory, size)
    ordered = sorted(records_in, key=lambda p: p[0], reverse=order == "descending")
    assert exactly(found) == exactly(
        [[p for p in ordered if portable_hash(p[0]) % reducers == r] for r in range(reducers)]
    )


@given(pairs(sortable_shapes), counts, counts, orders, budgets, sizes)
def test_a_total_order_never_parts_equal_keys(folder, records_in, maps, reducers, order, memory, size):
    found = exchange(folder, records_in, maps, RangePartitioner(reducers), order, memory, size)
    expected = sorted(records_in, key=lambda p: p[0], reverse=order == "descending")
    assert exactly([pair for partition in found for pair in partition]) == exactly(expected)
    assert sum(len(grouped(partition)) for partition in found) == len(grouped(records_in))


@given(pairs(st.just(floats | st.just(float("nan")))), counts, counts, orders, budgets, sizes)
def test_keys_with_no_total_order_lose_no_record(folder, records_in, maps, reducers, order, memory, size):
    found = exchange(folder, records_in, maps, RangePartitioner(reducers), order, memory, size)
    assert sorted(value for partition in found for _, value in partition) == list(range(len(records_in)))


@given(pairs(st.just(texts)), counts, counts, budgets, sizes)
def test_a_combiner_may_pass_over_each_sorted_run(folder, records_in, maps, reducers, memory, size):
    def combiner(chunks):
        yield ((key, sum(value for _, value in run)) for key, run in groupby(records(chunks), lambda pair: pair[0]))

    found = exchange(folder, records_in, maps, FunctionPartitioner(reducers), "ascending", memory, size, combiner)
    totals = [pair for partition in found for pair in records(combiner([partition]))]
    assert sorted(totals) == sorted((key, sum(values)) for key, values in grouped(records_in).items())
    if memory == ROOMY:
        assert sum(map(len, found)) <= maps * len(totals)
