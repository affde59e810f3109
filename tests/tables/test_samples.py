"""Tables that earlier releases saved. Never regenerate one."""

import math
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples" / "0.1"


@pytest.mark.parametrize("name", ["csv", "tsv-gzip"])
def test_csv_with_escaped_formulas(sc, name):
    texts = ["=1+1", "'=' is equality", "''@SUM(A1)", "\u2003=A1", "-5", "-1.5e+10", "-2+3", "'tis", "a\tb"]
    texts += ['two\r\n"lines", é', ""]
    assert sc.csvFile(SAMPLES / name, 5).collect() == [{"=text": text, "n": str(n)} for n, text in enumerate(texts)]


def test_csv_that_shows_little_of_its_layout(sc):
    found = sc.csvFile(SAMPLES / "csv-no-header", header=False).collect()
    assert found == [{"_c0": "x\ty", "_c1": "=1"}, {"_c0": "u\tv", "_c1": "2"}]
    assert sc.csvFile(SAMPLES / "csv-one-column").collect() == [{"genres": each} for each in ("Action|Drama", "", "=x")]


def test_json_with_bare_nan(sc):
    first, second = sc.jsonFile(SAMPLES / "json").collect()
    assert first == {"x": math.inf, "tags": ["é"], "more": {"a": None}} and math.isnan(second["x"])


def test_parquet(sc):
    at = datetime(2024, 1, 2, 3, 4, 5, 6)
    times = {"at": at, "aware": at.replace(hour=1, tzinfo=UTC), "day": at.date()}
    others = {"n": 1, "sum": Decimal("0.10"), "tags": ["é", None], "more": {"a": 0.5}, "raw": b"\xff"}
    assert sc.parquetFile(SAMPLES / "parquet").collect() == [times | others]
