"""Where Sail would not give Spark's answer: what is mended in a plan before it is sent, and what is refused."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from thresher._rdd.api.refusals import refusal

Message = TypeVar("Message")

# Functions for which Sail gives another answer than Spark, rather than an error.
_DIFFERENT: set[str] = {"spark_partition_id", "input_file_name", "input_file_block_start", "input_file_block_length"}
_GENERATORS = {"explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "stack"}
_ROW_ID = "monotonically_increasing_id"
# Strings, quoted names and comments.
_NOT_CODE = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`|--.*|/\*(?s:.*?)\*/""")
# These would write or delete files past the commit, or read them past the engine.
_WRITES = re.compile(
    r"(?is)\b(INSERT\s+(?:INTO|OVERWRITE)|MERGE\s+INTO|DELETE\s+FROM|LOAD\s+DATA|TRUNCATE\s+TABLE|ALTER\s+TABLE"
    r"|(?:CREATE|REPLACE)\s+(?:\w+\s+)?TABLE)\b|^\s*(UPDATE)\b"
)


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`))*", text))


def makes_view(query: str) -> bool:
    return bool(re.search(r"(?i)\bCREATE\b[\w\s]*\bVIEW\b", query))


def mended(message: Message) -> Message:
    """Given a relation or a command, which it may change."""
    parts = list(_parts(message))
    plan_ids = {part.plan_id for part in parts if part.DESCRIPTOR.name == "RelationCommon"}
    for part in parts:
        match part.DESCRIPTOR.name:
            case "UnresolvedFunction":
                _check_function(part.function_name)
            case "SQL":
                _check_text(part.query, is_statement=True)
            case "ExpressionString":
                _check_text(part.expression, is_statement=False)
            case "UnresolvedAttribute" if part.HasField("plan_id") and part.plan_id not in plan_ids:
                part.ClearField(
                    "plan_id"
                )  # its DataFrame is not in the plan, as behind a cache, so the column is found by its name
            case "Range":
                part.num_partitions = 1  # with more, the rows would come in no fixed order
            case "Project":
                _check_row_ids({each.function_name for e in part.expressions for each in _functions(e)})
    return message


def _parts(message: Any) -> Iterator[Any]:
    pending = [message]
    while pending:
        yield (message := pending.pop())
        for field, value in message.ListFields():
            if field.message_type and field.message_type.GetOptions().map_entry:
                pending += (each for each in value.values() if hasattr(each, "ListFields"))
            elif field.message_type:
                pending += [value] if hasattr(value, "ListFields") else value


def _functions(expression: Any) -> Iterator[Any]:
    return (part for part in _parts(expression) if part.DESCRIPTOR.name == "UnresolvedFunction")


def _check_function(name: str) -> None:
    if name.lower() in _DIFFERENT:
        raise refusal(f"the SQL function {name}", "Sail's answer would not be Spark's. Use a UDF, or the RDD")


def _check_row_ids(functions: set[str]) -> None:
    if _ROW_ID in functions and functions & _GENERATORS:
        raise refusal(f"{_ROW_ID} beside explode", "Sail would repeat ids. Add them in a later select")


def _check_text(text: str, *, is_statement: bool) -> None:
    code = _NOT_CODE.sub(" ", text)
    if is_statement and (found := _WRITES.search(code)):
        raise refusal(f"this {(found[1] or found[2]).upper()} statement", "write tables with df.write")
    for function in (functions := set(re.findall(r"(\w+)\s*\(", code.lower()))):
        _check_function(function)
    if is_statement and code.lower().count("select") == 1:
        _check_row_ids(functions)
