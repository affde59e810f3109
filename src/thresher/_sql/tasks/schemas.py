"""Between PySpark's types and the engine's."""

from typing import Any

from pyspark.sql import types as t

from thresher._formats.schema import Type, parse_schema, struct
from thresher._sql.tasks.texts import unsupported
from thresher.errors import UsageError

_SCALARS = {
    "void": t.NullType(),
    "boolean": t.BooleanType(),
    "tinyint": t.ByteType(),
    "smallint": t.ShortType(),
    "int": t.IntegerType(),
    "bigint": t.LongType(),
    "float": t.FloatType(),
    "double": t.DoubleType(),
    "string": t.StringType(),
    "binary": t.BinaryType(),
    "date": t.DateType(),
    "timestamp_ltz": t.TimestampType(),
    "timestamp": t.TimestampType(),
    "timestamp_ntz": t.TimestampNTZType(),
    "interval": t.DayTimeIntervalType(),
}


def parse_type(text: str) -> Any:
    """From `word string, n long`, or from one type such as `array<int>`."""
    try:
        return _theirs(parse_schema(f"value {text}").fields["value"])
    except UsageError:
        return _theirs(parse_schema(text))


def _theirs(kind: Type) -> Any:
    parts = list(map(_theirs, kind.parts))
    match kind.name:
        case "struct":
            return t.StructType(list(map(t.StructField, kind.names, parts, (not p.required for p in kind.parts))))
        case "array":
            return t.ArrayType(*parts)
        case "map":
            return t.MapType(*parts)
        case "decimal":
            return t.DecimalType(kind.precision, kind.scale)
    return _SCALARS[kind.name]


def stored_type(kind: Any) -> Type:
    """For a Parquet file, in which anything but a map's key may be null."""
    match kind:
        case t.StructType():
            if len(set(kind.names)) < len(kind.names):
                raise UsageError(f"cannot store several columns of one name: {', '.join(kind.names)}")
            return struct({field.name: stored_type(field.dataType) for field in kind})
        case t.ArrayType():
            return Type("array", (stored_type(kind.elementType),))
        case t.MapType():
            return Type("map", (stored_type(kind.keyType)._replace(required=True), stored_type(kind.valueType)))
        case t.DecimalType():
            return Type("decimal", precision=kind.precision, scale=kind.scale)
        case t.VarcharType() | t.CharType():
            return Type("string")
    if name := next((name for name, known in _SCALARS.items() if known == kind), None):
        return Type(name)
    raise unsupported(kind, "in Parquet")


def as_struct(schema: Any) -> Any:
    found = parse_type(schema) if isinstance(schema, str) else schema
    if not isinstance(found, t.StructType):
        raise TypeError(f"a schema is a StructType or text such as 'word string, n long', not {schema!r:.100}")
    return found


def renamed(schema: Any, names: Any) -> Any:
    fields = zip(names, schema, strict=True)
    return t.StructType([t.StructField(name, field.dataType, field.nullable, field.metadata) for name, field in fields])
