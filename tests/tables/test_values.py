"""A value comes back equal, or the job fails and names the column, the value and the record."""

import dataclasses
import enum
import json
import os
import uuid
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy
import pytest
from support.tables import exactly

from thresher import Row
from thresher.errors import InputError, ThresherError, UsageError

NOON = datetime(2024, 1, 2, 12)
EAST, WEST = (NOON.replace(tzinfo=timezone(timedelta(hours=hours))) for hours in (2, -5))
FORMATS = ["Json", "Csv", "Parquet"]


def saved_schema(out):
    import pyarrow.parquet

    [schema] = {pyarrow.parquet.read_schema(part).to_string() for part in out.glob("part-*")}
    return schema


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize(
    "values",
    [
        [(17, 0.5), (18, 1.5)],
        [(1, 2), (3,)],
        [("a", None), (None, [1])],
        [(), ()],
        [{1, 2}, set()],
        [EAST, WEST],
        [NOON.replace(tzinfo=ZoneInfo("Asia/Tokyo")), EAST],
        [datetime.min, datetime.max],
        [{"a": 1}, {"b": 2}],
        [{}, {}],
        [{1: "a"}, {2: "b"}],
        [{(1, "a"): [0.5]}, {}],
        [[{"x": (1, "a")}], []],
        [Decimal("1.5"), Decimal("12345678901234567890.125")],
        [Decimal("1e-40"), Decimal("1e20")],
        [time(1, 2, 3), None],
        [timedelta(days=-1, microseconds=1), timedelta(0)],
        [b"\xff", b""],
        [float("nan"), float("-inf")],
        [None, None],
    ],
    ids=lambda values: f"{values!r:.40}",
)
def test_parquet_gives_back_what_it_was_given(sc, out, values, partitions):
    rows = [{"v": value} for value in values]
    sc.parallelize(rows, partitions).saveAsParquetFile(out)
    assert exactly(sc.parquetFile(out).collect()) == exactly(rows)
    assert saved_schema(out)


@pytest.mark.parametrize(
    "values", [[1, 0.5], [2**70, -1], [1, Decimal("0.5")], [numpy.int32(1), numpy.float64(2)], [uuid.UUID(int=5)] * 2]
)
def test_numbers_of_two_types_come_back_equal(sc, out, values):
    sc.parallelize([{"v": value} for value in values], 2).saveAsParquetFile(out)
    assert [row["v"] for row in sc.parquetFile(out).collect()] == values


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (NOON, EAST),
        (EAST, NOON),
        ("a", b"a"),
        (b"a", "a"),
        (0.5, True),
        (True, 0.5),
        (1, "1"),
        (0.5, 2**53 + 1),
        (0.5, Decimal("0.1")),
        (NOON.date(), NOON),
        (["a"], "a"),
        ([0.5], [True]),
        ({"at": NOON}, {"at": EAST}),
        ("a", "\ud800"),
        (None, time(1, tzinfo=UTC)),
        (None, 1j),
    ],
    ids=ascii,
)
def test_parquet_names_a_value_that_it_would_change(sc, out, first, second, partitions):
    with pytest.raises(ThresherError, match=r"the column 'v' cannot hold .*; the record is {'id': 2, "):
        sc.parallelize([{"id": 1, "v": first}, {"id": 2, "v": second}], partitions).saveAsParquetFile(out)
    assert not os.listdir(out.parent)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int", 2**31),
        ("long", 1.5),
        ("long", True),
        ("long", "1"),
        ("string", 1),
        ("string not null", None),
        ("float", 1e39),
        ("decimal(4,2)", Decimal("1.234")),
        ("decimal(4,2)", Decimal("100.00")),
        ("date", NOON),
        ("timestamp_ntz", EAST),
        ("struct<a:int>", {"a": 1, "b": 2}),
        ("array<struct<a:int>>", [Row(a=1, b=2)]),
        ("map<string,int>", {"a": 0.5}),
    ],
    ids=repr,
)
def test_a_schema_refuses_what_it_has_no_room_for(sc, out, format, kind, value):
    with pytest.raises(ThresherError, match=r"the column 'v' cannot hold .*: its type is .*; the record is {'id': 7"):
        getattr(sc.parallelize([(7, value)], 1), f"saveAs{format}File")(out, schema=f"id int, v {kind}")


def test_a_schema_of_pyarrow_is_kept_and_checked(sc, out):
    import pyarrow

    types = {"at": pyarrow.timestamp("ms", "Asia/Tokyo"), "n": pyarrow.uint64(), "x": pyarrow.float32()}
    types |= {"s": pyarrow.dictionary(pyarrow.int32(), pyarrow.string()), "two": pyarrow.list_(pyarrow.int8(), 2)}
    types |= {"sum": pyarrow.decimal128(4, 2)}
    row = {"at": EAST, "n": 2**64 - 1, "x": 0.5, "s": "a", "two": [1, 2], "sum": Decimal("1.50000")}
    sc.parallelize([row, dict.fromkeys(row)], 1).saveAsParquetFile(out, schema=pyarrow.schema(types))
    assert sc.parquetFile(out).collect() == [row, dict.fromkeys(row)]
    assert "timestamp[ms, tz=Asia/Tokyo]" in saved_schema(out)
    for name, value in [("at", EAST.replace(microsecond=1)), ("n", -1), ("two", [1])]:
        with pytest.raises(ThresherError, match=f"the column '{name}' cannot hold"):
            sc.parallelize([row | {name: value}]).saveAsParquetFile(out / "x", schema=pyarrow.schema(types))


@pytest.mark.parametrize("at", [NOON, EAST])
def test_the_values_decide_whether_a_timestamp_has_an_offset(sc, out, at):
    sc.parallelize([(at, [{"at": at}])]).saveAsParquetFile(out, schema="a timestamp, b array<struct<at:timestamp>>")
    assert sc.parquetFile(out).collect() == [{"a": at, "b": [{"at": at}]}]


@pytest.mark.parametrize("values", [[None], [None, {"a": 1}]])
def test_a_missing_struct_may_have_fields_that_are_not_null(sc, out, values):
    rows = [{"v": value} for value in values]
    sc.parallelize(rows, 1).saveAsParquetFile(out, schema="v struct<a:int not null>")
    assert sc.parquetFile(out).collect() == rows


def test_counts_by_term_are_a_map(sc, out):
    rows = [{"counts": Counter({f"term{n}": 1, f"term{n + 1}": 2})} for n in range(5000)]
    sc.parallelize(rows, 3).saveAsParquetFile(out)
    assert sc.parquetFile(out).collect() == rows
    assert saved_schema(out).startswith("counts: map<string, int64")


@pytest.mark.parametrize("format", FORMATS)
def test_records_of_every_class_are_rows_and_nest_as_objects(sc, out, format):
    @dataclasses.dataclass(slots=True)
    class Slotted:
        x: int
        y: object

    point = namedtuple("Point", "x y")
    plain = dataclasses.make_dataclass("Plain", ["x", "y"])
    classes = [lambda x, y: {"y": y, "x": x}, lambda x, y: Row(x=x, y=y), point, plain, Slotted]
    records = [outer(1, {"in": [inner(2, 3)]}) for outer in classes for inner in classes]
    for at, rdd in enumerate([sc.parallelize(records, 1), sc.parallelize(records, 25).filter(bool)]):
        getattr(rdd, f"saveAs{format}File")(out / str(at))
        options = {"schema": "x int, y struct<in:array<map<string,int>>>"} if format == "Csv" else {}
        found = getattr(sc, f"{format.lower()}File")(out / str(at), **options).collect()
        assert found == [{"x": 1, "y": {"in": [{"x": 2, "y": 3}]}}] * 25


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("names", [{"columns": ["word", "n"]}, {"schema": "word string, n long"}], ids=list)
def test_tuples_are_named(sc, out, format, names):
    def save(records, path):
        getattr(sc.parallelize(records, 2), f"saveAs{format}File")(path, **names)

    save([("a", 1), ("b", None), ["c", 3], Row(n=4, word="d")], out)
    options = {"schema": "word string, n long"} if format == "Csv" else {}
    found = getattr(sc, f"{format.lower()}File")(out, **options).collect()
    assert found == [{"word": word, "n": n} for word, n in zip("abcd", [1, None, 3, 4], strict=True)]
    with pytest.raises(UsageError, match=r"2 columns were named, but a record has 3: \('a', 1, 2\)"):
        save([("a", 1, 2)], out / "wide")


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], {1: "a"}, b"a", "\ud800", timedelta(1)], ids=ascii)
@pytest.mark.parametrize("boxed", [False, True])
def test_json_names_a_value_that_it_has_no_form_for(sc, out, value, boxed):
    rdd = sc.parallelize([{"id": 1, "v": None}, {"id": 2, "v": value}], 1)
    with pytest.raises(ThresherError, match=r"the column 'v' cannot hold .*; the record is {'id': 2"):
        (rdd.mapPartitions(iter) if boxed else rdd).saveAsJsonFile(out)


def test_the_text_of_other_values(sc, out):
    color = enum.StrEnum("Color", ["red"]).red
    odd = NOON.replace(microsecond=5, tzinfo=timezone(-timedelta(seconds=3661)))
    row = {
        "a": date(1, 2, 3),
        "b": odd,
        "c": Decimal("1E+3"),
        "d": color,
        "e": numpy.arange(2),
        "f": time(1),
        "g": 2**70,
    }
    sc.parallelize([row], 1).saveAsJsonFile(out / "json")
    sc.parallelize([row], 1).saveAsCsvFile(out / "csv")
    expected = ["0001-02-03", odd.isoformat(), "1E+3", "red", [0, 1], "01:00:00", 2**70]
    assert list(json.loads((out / "json/part-00000.jsonl").read_text()).values()) == expected
    assert list(sc.csvFile(out / "csv").first().values()) == [
        *map(str, list(row.values())[:4]),
        "[0,1]",
        "01:00:00",
        str(2**70),
    ]


def test_the_timestamps_that_spark_writes_keep_their_year(sc, out):
    import pyarrow.parquet

    rows = [{"at": at, "all": [at]} for at in (datetime(9999, 12, 31), datetime(1, 1, 1), NOON, None)]
    table = pyarrow.Table.from_pylist(rows)
    pyarrow.parquet.write_table(table, out, use_deprecated_int96_timestamps=True, store_schema=False)
    assert sc.parquetFile(out).collect() == rows


def test_a_stored_value_that_python_lacks_is_named(sc, out):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"day": pyarrow.array([0, 3_000_000], pyarrow.date32())}), out)
    with pytest.raises(InputError, match=r"out, row 2: the column 'day' has 3000000"):
        sc.parquetFile(out).collect()


def test_typed_csv(sc, out):
    out.write_text('Day;N;OK;Note;x\n2024-01-02; +7 ;TRUE;"";nan\n;1.0;false;;1e3\n')
    found = sc.csvFile(out, schema="n INT, day date, ok boolean, `note` varchar(9), x double").collect()
    first = {"n": 7, "day": date(2024, 1, 2), "ok": True, "note": "", "x": float("nan")}
    assert exactly(found) == exactly([first, {"n": 1, "day": None, "ok": False, "note": None, "x": 1000.0}])


def test_dates_that_can_be_read_in_one_way_only(sc, out):
    out.write_text("n;at\n1;2024/1/2 12:00\n2;2 Jan 2024 12:00\n3;January 2, 2024 12:00:00\n4;2024-01-02T12\n")
    assert sc.csvFile(out, schema="at timestamp").collect() == [{"at": NOON}] * 4


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("long", "1,234"),
        ("long", "1_0"),
        ("long", "1.5"),
        ("tinyint", "128"),
        ("double", "1,5"),
        ("date", "01/02/2024"),
    ],
)
def test_a_cell_that_is_not_of_its_type_is_named(sc, out, kind, cell):
    out.write_text(f"id;v\n1;\n2;{cell}\n")
    with pytest.raises(InputError, match=f"out, line 3: the column 'v' cannot hold '{cell}'"):
        sc.csvFile(out, schema=f"id int, v {kind}").map(lambda row: row["id"]).sum()


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("word", "has nothing where a type"),
        ("word str", "has 'str' where a type"),
        ("a int b int", "has 'b' where a comma"),
        ("a array<int", "has nothing where '>'"),
        ("a int, a int", "several columns are named 'a'"),
        ("a decimal(40,2)", "1 to 38 digits"),
        (5, "a schema is text"),
    ],
)
def test_a_bad_schema_is_refused_at_once(sc, out, schema, message):
    with pytest.raises(UsageError, match=message):
        sc.emptyRDD().saveAsCsvFile(out, schema=schema)
