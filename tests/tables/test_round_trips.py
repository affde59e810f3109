"""Random tables come back equal, from Thresher, pandas and DuckDB."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from support import cases
from support.tables import IN_JSON, SCALARS, exactly, random_table, text

SEEDS = range(cases(12, 1000))


@pytest.fixture(scope="module")
def duck():
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        yield connection


def from_duckdb(duck, query, *parameters):
    found = duck.sql(query, params=parameters).to_arrow_table()
    return found.to_pylist(maps_as_pydicts="strict")


def parts(out):
    return sorted(map(str, out.glob("part-*")))


@pytest.mark.parametrize("seed", SEEDS)
def test_csv_of_text(sc, out, duck, seed):
    import pandas

    rng = random.Random(seed)
    names = list({text(rng) + str(at): None for at in range(rng.choice([1, 2, 4]))})
    rows = [{name: text(rng) for name in names} for _ in range(rng.choice([1, 3, 40]))]
    delimiter, header, escapes = rng.choice(",,\t;|"), rng.random() < 0.7, rng.random() < 0.5
    sc.parallelize(rows, rng.choice([1, 3])).saveAsCsvFile(
        out, delimiter=delimiter, header=header, escapeFormulas=escapes
    )
    assert sc.csvFile(out, rng.choice([1, 9]), header=header, columns=None if header else names).collect() == rows

    if not escapes:
        cells = [list(row.values()) for row in rows]
        files = [part for part in parts(out) if open(part, "rb").read(1)]  # noqa: SIM115
        frames = [pandas.read_csv(part, sep=delimiter, header=None, dtype=str, na_filter=False) for part in files]
        assert [row for frame in frames for row in frame.values.tolist()[header:]] == cells
        query = """from read_csv(?, delim=?, header=?, columns=?, auto_detect=false, quote='"', escape='"',
                                 new_line='\\n', allow_quoted_nulls=false)"""
        found = from_duckdb(duck, query, files, delimiter, header, {f"c{at}": "text" for at in range(len(names))})
        assert [list(row.values()) for row in found] == cells


@pytest.mark.parametrize("seed", SEEDS)
def test_csv_with_a_schema(sc, out, seed):
    rng = random.Random(seed)
    schema, rows = random_table(rng)
    schema, rows = f"n int, {schema}", [{"n": n, **row} for n, row in enumerate(rows)]
    sc.parallelize(rows, 2).saveAsCsvFile(out, schema=rng.choice([schema, None]))
    assert exactly(sc.csvFile(out, schema=schema).collect()) == exactly(rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_json_lines(sc, out, duck, seed):
    import pandas

    rng = random.Random(seed)
    schema, rows = random_table(rng, IN_JSON)
    rdd = sc.parallelize(rows, 1)
    (rdd if seed % 2 else rdd.mapPartitions(iter)).saveAsJsonFile(out, schema=rng.choice([schema, None]))
    [part] = parts(out)
    with open(part, encoding="utf-8", newline="\n") as file:
        assert list(file) == [json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows]
    assert exactly(sc.jsonFile(out, 3).collect()) == exactly(rows)
    assert [json.loads(row["json"]) for row in from_duckdb(duck, "from read_ndjson_objects(?)", part)] == rows

    frame = pandas.read_json(part, lines=True, dtype=False)
    assert list(frame) == list(rows[0]) and len(frame) == len(rows)
    for name in (name for name in frame if all(isinstance(row[name], str | bool) for row in rows)):
        assert frame[name].tolist() == [row[name] for row in rows]


@pytest.mark.parametrize("seed", SEEDS)
def test_parquet(sc, out, duck, seed):
    import pandas
    import pyarrow

    rng = random.Random(seed)
    schema, rows = random_table(rng)
    sc.parallelize(rows, rng.choice([1, 3])).saveAsParquetFile(out, schema=schema if seed % 2 else None)
    assert exactly(sc.parquetFile(out).collect()) == exactly(rows)
    assert from_duckdb(duck, "from read_parquet(?)", parts(out)) == rows
    frame = pandas.read_parquet(out, dtype_backend="pyarrow")
    assert pyarrow.Table.from_pandas(frame).to_pylist(maps_as_pydicts="strict") == rows


@pytest.mark.parametrize("kind", SCALARS)
def test_parquet_that_duckdb_wrote(sc, out, duck, kind):
    import pyarrow

    rng = random.Random(kind)
    values = [None, *(SCALARS[kind](rng) for _ in range(30))]
    values = [value.astimezone(UTC) if getattr(value, "tzinfo", None) else value for value in values]
    rows = [{"x": value, "many": [value, value], "inner": {"x": value}} for value in values]
    duck.from_arrow(pyarrow.Table.from_pylist(rows)).write_parquet(str(out))
    assert exactly(sc.parquetFile(out).collect()) == exactly(rows)


def test_duckdb_finds_the_types_in_our_csv(sc, out, duck):
    row = {"n": 7, "x": 0.5, "ok": True, "day": date(2024, 1, 2), "at": datetime(2024, 1, 2, 3), "s": 'a, "b"'}
    sc.parallelize([row | {"sum": Decimal("1.50")}], 1).saveAsCsvFile(out)
    assert from_duckdb(duck, "from read_csv(?)", parts(out)) == [row | {"sum": 1.5}]
