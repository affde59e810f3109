"""`describe`, `summary` and quantiles. Sail's own come in no fixed order, and interpolate where Spark picks a value."""

import math
from collections.abc import Sequence
from typing import Any

from pyspark.sql import types as t
from pyspark.sql.connect import functions as f

from thresher._sql.tasks import texts
from thresher.errors import UsageError

DESCRIBED = ("count", "mean", "stddev", "min", "max")
SUMMARIZED = ("count", "mean", "stddev", "min", "25%", "50%", "75%", "max")


def quantiles(frame: Any, column: Any, shares: Sequence[float]) -> list[Any]:
    """For each share, the least value with at least that share of the values at or below it."""
    if not all(0 <= share <= 1 for share in shares):
        raise UsageError(f"a quantile is between 0 and 1: {shares}")
    values = frame.select(column).toDF("value").dropna().sort("value").rdd.keys()
    count = values.count()
    places = [max(0, math.ceil(share * count) - 1) for share in shares]
    found = dict(values.zipWithIndex().filter(lambda pair: pair[1] in places).map(lambda pair: pair[::-1]).collect())
    return [found[place] for place in places] if count else []


def summary(frame: Any, names: Sequence[str]) -> Any:
    if unknown := [name for name in names if name not in (*DESCRIBED, "count_distinct") and not name.endswith("%")]:
        raise UsageError(f"there is no statistic {unknown[0]!r}")
    plain = [name for name in names if not name.endswith("%")]
    shares = {name: float(name[:-1]) / 100 for name in names if name not in plain}
    fields = [field for field in frame.schema if isinstance(field.dataType, t.NumericType | t.StringType)]
    columns = []
    for field in fields:
        value = frame[f"`{field.name}`"]
        number = value.try_cast("double") if isinstance(field.dataType, t.StringType) else value
        asked = [getattr(f, name)(number if name in ("mean", "stddev") else value).alias(name) for name in plain]
        found = frame.agg(*asked).first().asDict() if asked else {}
        found.update(zip(shares, quantiles(frame, number, list(shares.values())) if shares else (), strict=False))
        columns.append(
            [_text(found.get(name), field.dataType if name in ("min", "max", *shares) else None) for name in names]
        )
    schema = t.StructType(
        [t.StructField(name, t.StringType()) for name in ("summary", *(field.name for field in fields))]
    )
    return frame.sparkSession.createDataFrame(list(zip(names, *columns, strict=True)), schema)


def _text(value: Any, kind: Any) -> str | None:
    if isinstance(value, float):
        return texts.float_text(value) if isinstance(kind, t.FloatType) else texts.double_text(value)
    return None if value is None else str(value)
