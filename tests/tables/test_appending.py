"""Parts that join a table never make it misread, and folders give their values back."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from support.storage import read_folder
from support.tables import exactly

from thresher.errors import ThresherError


def save(sc, format, rows, out, **options):
    getattr(sc.parallelize(rows, 1), f"saveAs{format}File")(out, **options)


def read(sc, format, out, **options):
    return getattr(sc, f"{format.lower()}File")(out, **options).collect()


@pytest.mark.parametrize("format", ["Csv", "Parquet"])
def test_later_parts_get_the_columns_of_the_first(sc, out, format):
    import pandas

    save(sc, format, [{"a": "=1", "=b": "x"}], out)
    save(sc, format, [{"=b": "y", "a": "2"}], out, mode="append")
    save(sc, format, [("z",)], out, mode="append", columns=["=b"])
    missing = "" if format == "Csv" else None
    assert read(sc, format, out) == [{"a": "=1", "=b": "x"}, {"a": "2", "=b": "y"}, {"a": missing, "=b": "z"}]
    frames = map(pandas.read_csv if format == "Csv" else pandas.read_parquet, out.glob("part-*"))
    assert len({tuple(frame) for frame in frames}) == 1


def test_parquet_keeps_its_types(sc, out):
    save(sc, "Parquet", [{"x": 0.5, "pair": (1, "a"), "n": {"a": 1}}], out)
    save(sc, "Parquet", [{"x": 2, "pair": (2, "b"), "n": None}], out, mode="append")
    assert exactly(read(sc, "Parquet", out)[1]) == exactly({"x": 2.0, "pair": (2, "b"), "n": None})


def test_escaped_and_unescaped_parts_share_a_folder(sc, out):
    rows = [{"k": "a", "v": "'=x"}]
    for escapes in (False, True, False):
        save(sc, "Csv", rows, out, mode="append", partitionBy=["k"], escapeFormulas=escapes)
    assert read(sc, "Csv", out) == rows * 3


ROW = {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("first", "options", "second", "row", "later_options", "message"),
    [
        ("Csv", {}, "Csv", ROW | {"c": 3}, {}, "no column 'c'"),
        ("Csv", {}, "Csv", ROW, {"delimiter": ";"}, "no column 'a'"),
        ("Csv", {}, "Csv", ROW, {"delimiter": "tab"}, "not a .tsv file"),
        ("Csv", {}, "Csv", ROW, {"header": False, "columns": ["a", "b"]}, r"it starts with \['a', 'b'\]"),
        ("Csv", {"header": False}, "Csv", ROW, {}, "no column 'a'"),
        ("Csv", {"header": False}, "Csv", ROW, {"header": False}, "only `columns` or `schema` can tell the order"),
        ("Csv", {"header": False}, "Csv", {"a": 1}, {"header": False, "columns": ["a"]}, "not with 1 values"),
        ("Csv", {}, "Json", ROW, {}, "not a .jsonl file"),
        ("Json", {"partitionBy": ["a"]}, "Json", ROW, {"partitionBy": ["b"]}, r"partitioned by \['a'\]"),
        ("Json", {}, "Json", ROW, {"partitionBy": ["a"]}, "cannot add to the table"),
        ("Parquet", {}, "Parquet", ROW | {"c": 3}, {}, "the key 'c'"),
        ("Parquet", {}, "Parquet", ROW, {"schema": "a int, b int, c int"}, "no column 'c'"),
        ("Parquet", {}, "Parquet", ROW | {"b": 0.5}, {}, "the column 'b' cannot hold 0.5"),
        ("Parquet", {"partitionBy": ["a"]}, "Parquet", ROW | {"a": "1"}, {"partitionBy": ["a"]}, "cannot hold '1'"),
    ],
)
def test_what_would_misread_is_refused(sc, out, first, options, second, row, later_options, message):
    save(sc, first, [ROW], out, **options)
    before = read_folder(out.parent)
    with pytest.raises(ThresherError, match=message):
        save(sc, second, [row], out, mode="append", **later_options)
    assert read_folder(out.parent) == before


IN_JSON = [["2024", "007", "", None, "x"], [2024, -1, None, 2**63 - 1], [True, False], [0.5, 1.0, -0.0]]
OTHERS = [[date(2024, 1, 2)], [datetime(2024, 1, 2, 3, tzinfo=UTC)], [datetime(2024, 1, 2)], [Decimal("1.50")]]


@pytest.mark.parametrize(
    ("format", "values"),
    [*(("Json", each) for each in [*IN_JSON, [1, "1", "a"]]), *(("Parquet", each) for each in IN_JSON + OTHERS)],
    ids=str,
)
def test_a_folder_gives_its_value_back_with_its_type(sc, out, format, values):
    rows = [{"n": n, "k": value} for n, value in enumerate(values)]
    save(sc, format, rows, out, partitionBy=["k"])
    assert exactly(sorted(read(sc, format, out), key=lambda row: row["n"])) == exactly(rows)
