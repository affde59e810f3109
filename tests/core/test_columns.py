import collections
import dataclasses
import datetime
import enum
import os
import pickle
import pickletools
import random
import re
import sys
import threading

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cases
from support.values import Point, exactly, shapes

from thresher import _core
from thresher._core import Column
from thresher._records import ResultIterable, columns, pickling

batches = shapes.flatmap(lambda shape: st.lists(shape, max_size=12))


@given(batches)
def test_values_come_back_as_they_went_in(values):
    column = Column(values)
    for form in column, column.compact(), _core.decode(_core.encode(column)):
        assert exactly(list(form)) == exactly(form.tolist()) == exactly(values)
        assert form.shape == column.shape
        assert form.nbytes == column.nbytes


@given(st.lists(batches, max_size=4))
def test_columns_of_any_shapes_concatenate(parts):
    joined = _core.concat([Column(part) for part in parts])
    expected = [value for part in parts for value in part]
    assert exactly(_core.decode(_core.encode(joined)).tolist()) == exactly(expected)


@given(batches.filter(len), st.data())
def test_gather_and_slice_pick_rows(values, data):
    rows = data.draw(st.lists(st.integers(0, len(values) - 1)))
    start, stop = data.draw(st.tuples(st.integers(0, 9), st.integers(0, 20)))
    picked = Column(values).gather(Column(rows)).slice(start, stop)
    expected = [values[row] for row in rows][start:stop]
    assert (
        exactly(picked.tolist()) == exactly(_core.decode(_core.encode(picked.compact())).tolist()) == exactly(expected)
    )


@given(batches.filter(len), st.integers(0, 400))
def test_fitting_rows_stay_within_the_bytes(values, nbytes):
    column = Column(values)
    rows = _core.fitting(column, nbytes)
    assert 1 <= rows <= len(values)
    assert rows == 1 or column.slice(0, rows).nbytes <= nbytes


@pytest.mark.parametrize(
    ("values", "shape"),
    [
        ([("a", 1), ("b", 2)], "(str, int)"),
        ([[1.5], []], "list[float]"),
        ([None, (b"", True)], "optional[(bytes, bool)]"),
        ([("a", 1), ("b", 2**64)], "(str, any)"),
        ([1, True], "any"),
    ],
)
def test_the_narrowest_shape_is_chosen(values, shape):
    assert Column(values).shape == shape


@pytest.mark.parametrize("rows", [[-1], [3], [2**62]])
def test_rows_out_of_range_are_refused(rows):
    with pytest.raises(IndexError):
        Column([1, 2, 3]).gather(Column(rows))


def test_a_record_is_encoded_before_the_next_is_pulled():
    def reusing():
        shared = {"seen": []}
        for number in range(3):
            shared["seen"].append(number)
            yield shared, shared["seen"]

    assert Column(reusing()).tolist() == [({"seen": seen}, seen) for seen in ([0], [0, 1], [0, 1, 2])]


def test_shared_cyclic_and_deep_values_survive():
    row = [0]
    cycle = []
    cycle.append(cycle)
    deep = wide = ()
    for _ in range(100):
        deep, wide = [deep], (wide, wide)
    grid, looped, nested, doubled = Column([[row, row], cycle, deep, wide])
    assert grid[0] is grid[1]
    assert looped[0] is looped
    assert nested == deep
    assert doubled[0] is doubled[1]


Colour = enum.Enum("Colour", "RED")


class Slotted:
    __slots__ = ("__dict__", "first", "unset")


class Stateful:
    def __getstate__(self):
        return [1, 2]

    def __setstate__(self, state):
        self.restored = state


class Stack(list):
    pass


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object


def with_attributes(record, **attributes):
    for name, value in attributes.items():
        setattr(record, name, value)
    return record


def looped():
    record = Stack()
    record.me = record
    return record


@pytest.mark.parametrize(
    "value",
    [
        {3, 1, (2, "a")},
        frozenset("abc"),
        bytearray(b"ab"),
        range(3),
        1j,
        re.compile("a+"),
        Colour.RED,
        Frozen([Frozen(None), Point(1, 2.0)]),
        with_attributes(Slotted(), first=1, other=2),
        with_attributes(Stack([1, 2]), name="s"),
        Stateful(),
        looped(),
        collections.Counter("aab"),
        collections.OrderedDict(b=1, a=[2]),
        collections.defaultdict(list, a=[1]),
        collections.deque([1, 2], maxlen=3),
        datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC, fold=1),
        ValueError("why", 2),
        numpy.arange(6.0).reshape(2, 3).T,
        numpy.float32(1.5),
        [int, len, os.path.join, type(None), Ellipsis, "a".upper],
    ],
    ids=lambda value: type(value).__name__,
)
def test_objects_come_back_as_from_pickle(value):
    block = pickling.pack(Column([[value]]))
    pickling.forget_classes()
    ((found,),) = pickling.unpack(block)
    expected = pickle.loads(pickle.dumps(value))
    assert type(found) is type(expected)
    assert pickletools.optimize(pickle.dumps(found)) == pickletools.optimize(pickle.dumps(expected))


def test_closures_keep_their_own_state_and_the_unpicklable_is_refused():
    assert [add(1) for add in Column([lambda x, n=n: x + n for n in range(3)])] == [1, 2, 3]
    with pytest.raises(TypeError, match="cannot pickle"):
        Column([Frozen(threading.Lock())])


def test_a_reduce_may_empty_the_list_that_holds_it():
    class Meddler:
        def __reduce__(self):
            holder.clear()
            return int, ()

    holder = [Meddler(), "x" * 50, Meddler()]
    assert Column([holder]).tolist() == [[]]


def test_a_scripts_class_is_defined_once_per_block():
    class Local:
        def __init__(self, number):
            self.number = number

    block = pickling.pack(Column(map(Local, range(1000))))
    pickling.forget_classes()
    found = pickling.unpack(block).tolist()
    assert [(type(record), record.number) for record in found] == [(Local, number) for number in range(1000)]
    assert block.count(b"__init__") == pickling.pack(Column([Local(0)])).count(b"__init__") > 0


def test_groups_box_with_a_length_whatever_their_size():
    for size in 3, 50_000:
        (group,) = Column([list(range(size))]).with_flavor("group")
        assert isinstance(group, ResultIterable)
        assert (len(group), list(group), list(group)) == (size, list(range(size)), group.data)


def test_pairs_unpack_as_in_python():
    (pairs,) = columns([iter([[1, 2], "ab", (3, 4)])], pairs=True)
    assert pairs.tolist() == [(1, 2), ("a", "b"), (3, 4)]
    with pytest.raises(ValueError, match="too many values"):
        list(columns([Column([(1, 2, 3)])], pairs=True))


def test_no_references_leak():
    text, items = "x" * 100, [1, 2]
    before = sys.getrefcount(text), sys.getrefcount(items)
    (record,) = Column([(text, items, {text: items})])
    assert (sys.getrefcount(text), sys.getrefcount(items)) == before
    fresh = (text[:-1], [])
    assert sys.getrefcount(record[0]) == sys.getrefcount(fresh[0])


def test_the_decoder_survives_damaged_blocks():
    rng = random.Random(1)
    samples = [
        [("key", 1, 2.5, None, True)] * 3,
        [["é", "b"], [], ["c" * 300]],
        [None, (b"x", [2**40])],
        [{"a": [1, (2.0, b"")]}, "mixed", None, {1}, Point(1, 2)],
    ]
    blocks = [_core.encode(Column(sample)) for sample in samples]
    outcomes = set()
    for _ in range(cases(20_000, 2_000_000)):
        block = bytearray(rng.choice(blocks))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(block))
            block[at : at + rng.choice([0, 1, 1, 1, 2])] = [rng.choice([rng.randrange(256), rng.randrange(16)])]
        try:
            column = _core.decode(block if rng.random() < 0.9 else block[: rng.randrange(len(block))])
            # A run of None takes no bytes, so a damaged count can validly claim billions.
            if column.nbytes < 1 << 16:
                _core.encode(_core.concat([column.compact(), Column([0])]))
                column.tolist()
            outcomes.add("read")
        except Exception as error:
            outcomes.add(type(error))
    assert {"read", ValueError} <= outcomes
    assert MemoryError not in outcomes
