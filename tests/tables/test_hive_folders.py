"""Reading tables whose folders are named `column=value`."""

import pytest
from support.storage import make_files

from thresher import jobs
from thresher._formats.hive import folder_name
from thresher.errors import InputError, UsageError

FORMATS = ["csv", "json", "parquet"]
ROWS = [{"s": s, "year": year, "_zip": zip} for s, year, zip in [("a", 2023, "01234"), ("b", 2024, "é/=% ,")]]


def read(sc, format, path, **options):
    return sorted(getattr(sc, f"{format}File")(path, **options).collect(), key=lambda row: row["s"])


def write(folder, format, s):
    folder.mkdir(parents=True)
    if format == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table({"s": [s]}), folder / "data")
    else:
        (folder / "data").write_text(f"s\n{s}\n" if format == "csv" else f'{{"s": "{s}"}}\n')


def as_read(format, rows):
    return (
        [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows]
        if format == "csv"
        else rows
    )


@pytest.mark.parametrize("format", FORMATS)
def test_the_folders_are_columns_however_the_table_is_named(sc, tmp_path, format):
    out = tmp_path / "run=5"
    write(out / "year=2023/_zip=01234", format, "a")
    write(out / "year=2024/_zip=%C3%A9%2F%3D%25 ,", format, "b")
    write(out / "year=__HIVE_DEFAULT_PARTITION__/_zip=7", format, "c")
    (out / "_SUCCESS").touch()
    rows = as_read(format, [*ROWS, {"s": "c", "year": None, "_zip": "7"}])
    for path in (out, f"{out}/*", f"{out}/year=*/*/data", sorted(out.glob("year*"))):
        assert read(sc, format, path) == rows
    assert read(sc, format, f"{out}/year=202[34]") == rows[:2]
    assert read(sc, format, out / "year=2023") == [{"s": "a", "_zip": "01234"}]
    write(out / "old", format, "d")
    with pytest.raises(InputError, match=r"Not a file: .*old"):
        read(sc, format, out)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_what_duckdb_wrote(sc, out, format):
    import duckdb
    import pyarrow

    table = pyarrow.Table.from_pylist(ROWS)
    duckdb.from_arrow(table).query("t", f"copy t to '{out}' (format {format}, partition_by (year, _zip))")
    assert read(sc, format, out) == as_read(format, ROWS)
    assert read(sc, format, out, columns=["year", "s"]) == as_read(
        format, [{"year": 2023, "s": "a"}, {"year": 2024, "s": "b"}]
    )


def test_a_schema_types_the_folders_too(sc, out):
    make_files(out, {"n=1/k=x/f": "a\n", "n=2/k=y/f": "b\n"})
    found = read(sc, "csv", out, header=False, schema="n double, s string")
    assert [(row["s"], repr(row["n"]), row["k"]) for row in found] == [("a", "1.0", "x"), ("b", "2.0", "y")]


def test_the_jobs_read_them(sc, out, capfd):
    make_files(out, {"day=1/f": "a,b\n1,2\n", "day=2/f": "b,a\n4,3\n"})
    jobs.project(out, "-", columns=["day", "a"])
    assert capfd.readouterr().out == "day,a\n1,1\n2,3\n"


@pytest.mark.parametrize("text", ["", "..", "a/b", "100%25", "é\n\0", "__HIVE_DEFAULT_PARTITION__", "*", None])
@pytest.mark.parametrize("column", ["k", "_k", ".k=/"])
def test_any_text_names_a_folder_that_gives_it_back(sc, out, column, text):
    write(out / folder_name(column, text), "json", "a")
    assert read(sc, "json", out) == [{"s": "a", column: text}]


@pytest.mark.parametrize("value", [[1], b"a", "x" * 300, "\ud800"], ids=lambda value: f"{value!a:.9}")
def test_a_value_that_cannot_name_a_folder_is_refused(value):
    with pytest.raises(UsageError, match="the column 'k' cannot name a folder"):
        folder_name("k", value)
