"""Lifted functions get from a table what plain Python gets, and odd rows cost only themselves."""

import csv
import json
import random
import re

import pytest
from support import cases
from support.storage import DEFAULTS, runtime_for
from support.tables import exactly, random_table, text

from thresher._core import Column
from thresher._formats.csv.reading import csv_source
from thresher._formats.json_lines.reading import json_lines_source
from thresher._formats.parquet.reading import parquet_source
from thresher._lift import Step, StepKind, interpret, run_steps
from thresher._plan.operator import Part
from thresher._records import count, records
from thresher._records.chunks import decoded
from thresher.errors import InputError

ROWS = 6000
CHAINS = {
    "pairs": [Step(StepKind.MAP, lambda row: (row["k"], row.get("v")))],
    "whole rows": [Step(StepKind.FILTER, lambda row: row["k"] != "k3")],
    "more keys": [Step(StepKind.MAP, lambda row: {**row, "more": len(row)})],
    "no field": [Step(StepKind.MAP, lambda row: 1)],
}
ODD_JSON = [
    '{"k": "a\\"\\u00e9\\ud83d\\ude00", "v": 1, "x": null}',
    '{"k": "a", "v": 1, "x": "\\ud800"}',
    '{"k": 5, "v": 1, "x": null}',
    '{"k": "a", "v": 0.5, "x": [1, "a", {"b": []}]}',
    '{"k": "a", "v": 123456789012345678901234567890, "x": NaN}',
    '{"k": "a", "v": {"n": 1}, "x": 1e999}',
    '{"k": "a", "v": 1, "v": null, "x": -0}',
    '{"\\u006b": "a", "v": "1", "x": true}',
    ' {"x": 1, "v": 2, "k": "a"}\t',
    '{"k": "a"}',
    "",
]


def chunks_of(source, runtime):
    for index in range(source.num_partitions):
        yield from source.operator.compute(Part(index, source.split(index), [], runtime))


def lifted(source, steps):
    """The results, and the share of the rows that kernels did."""
    runtime = runtime_for()
    found = list(records(run_steps(steps, chunks_of(source, runtime), runtime.report)))
    return found, runtime.report.counters["lifted_records"] / runtime.report.counters["input_records"]


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("folder", ["", "v=7/day=a%22b", "day=1"])
def test_odd_lines_of_json(tmp_path, chain, folder):
    lines = [json.dumps({"k": f"k{n % 7}", "v": n, "x": None}) for n in range(ROWS)]
    lines[300:3600:300] = ODD_JSON
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / "f").write_text("\n".join(lines))
    defaults = {"": {}, "day=1": {"day": 1}}.get(folder, {"v": 7, "day": 'a"b'})
    rows = [
        row | {key: row.get(key, value) for key, value in defaults.items()}
        for row in map(json.loads, filter(None, lines))
    ]
    found, share = lifted(json_lines_source(tmp_path, DEFAULTS), CHAINS[chain])
    assert repr(found) == repr(list(interpret(CHAINS[chain], rows)))
    assert share > 0.9


def test_keys_that_half_the_lines_lack_are_lifted(tmp_path):
    rows = [{"k": "a", "v": n} if n % 2 else {f"only{n}": [n], "k": "b"} for n in range(ROWS)]
    (tmp_path / "f").write_text("\n".join(map(json.dumps, rows)))
    assert lifted(json_lines_source(tmp_path, DEFAULTS), CHAINS["pairs"]) == (list(interpret(CHAINS["pairs"], rows)), 1)


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("line", ['{"k": "a", "v": 1, "x": tru}', '"k": "a"}', '[{"k": "a"}', '[{"k": "a"}]'])
def test_a_bad_line_is_named_though_no_function_reads_its_fault(tmp_path, chain, line):
    (folder := tmp_path / "day=1").mkdir()
    (folder / "f").write_text('{"k": "a", "v": 1, "x": 2}\n' * 500 + line)
    for path in (tmp_path, folder):
        with pytest.raises(InputError, match="line 501: expected one JSON object"):
            lifted(json_lines_source(path, DEFAULTS), CHAINS[chain])
        with pytest.raises(InputError, match="line 501: expected one JSON object"):
            count(chunks_of(json_lines_source(path, DEFAULTS), runtime_for()))


@pytest.mark.parametrize("seed", range(cases(30, 2000)))
def test_json_as_columns_is_what_json_loads_gives(tmp_path, seed):
    rng = random.Random(seed)
    rows = random_table(rng, ["string", "boolean", "long", "double"], depth=3)[1] * rng.choice([1, 5])
    (tmp_path / "f").write_text("\n".join(json.dumps(row, ensure_ascii=seed % 2) for row in rows), encoding="utf-8")
    chunks = list(decoded(chunks_of(json_lines_source(tmp_path, DEFAULTS), runtime_for())))
    assert all(isinstance(chunk, Column) for chunk in chunks)
    assert repr(list(records(chunks))) == repr(rows)


@pytest.mark.parametrize("chain", CHAINS)
def test_quoted_cells_of_csv_are_lifted_like_any_other(tmp_path, chain):
    rng = random.Random(0)
    rows = [{"k": f"k{n % 7}", "v": text(rng), "x": text(rng)} for n in range(ROWS)]
    with open(tmp_path / "f", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["k", "v", "x"], *(row.values() for row in rows)])
    found = lifted(csv_source(tmp_path, DEFAULTS, min_partitions=3), CHAINS[chain])
    assert found == (list(interpret(CHAINS[chain], rows)), 1)


@pytest.fixture
def parquet_file(tmp_path):
    import pyarrow.parquet

    rows = [{"k": f"k{n % 7}", "v": None if n == 3000 else n, "x": [f"unread{n}"]} for n in range(ROWS)]
    options = {"row_group_size": 2500, "compression": "none", "use_dictionary": False, "write_statistics": False}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "f", **options)
    return tmp_path / "f", rows


@pytest.mark.parametrize("chain", CHAINS)
def test_parquet_is_lifted(parquet_file, chain):
    path, rows = parquet_file
    assert lifted(parquet_source(path, DEFAULTS), CHAINS[chain]) == (list(interpret(CHAINS[chain], rows)), 1)


def test_a_replayed_row_of_parquet_has_all_its_fields(parquet_file):
    path, rows = parquet_file
    steps = [
        Step(
            StepKind.MAP, lambda row: row["k"] if row["v"] not in (1999, 5000) else ascii(vars(type("", (), row))["x"])
        )
    ]
    found, share = lifted(parquet_source(path, DEFAULTS), steps)
    assert exactly(found) == exactly(list(interpret(steps, rows))) and 0.9 < share < 1


def test_a_column_of_parquet_that_no_function_uses_is_not_read(parquet_file):
    path, rows = parquet_file
    path.write_bytes(re.sub(rb"(?s)....unread", b"\xff" * 10, path.read_bytes()))
    assert lifted(parquet_source(path, DEFAULTS), CHAINS["pairs"])[0] == [(row["k"], row["v"]) for row in rows]
    with pytest.raises(InputError, match="as Parquet"):
        lifted(parquet_source(path, DEFAULTS), CHAINS["whole rows"])


@pytest.mark.parametrize("distinct", [1, 400])
def test_wide_rows_of_parquet_come_in_small_batches(tmp_path, distinct):
    import pyarrow.parquet

    table = pyarrow.table({"text": [f"{n % distinct:100000}" for n in range(400)]})
    pyarrow.parquet.write_table(table, tmp_path / "f")
    sizes = [chunk.nbytes for chunk in decoded(chunks_of(parquet_source(tmp_path, DEFAULTS), runtime_for()))]
    assert sum(sizes) >= 40_000_000 and max(sizes) < 5_000_000
