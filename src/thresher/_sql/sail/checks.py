"""Where Sail would not give Spark's answer: what is mended in a plan before it is sent, and what is refused."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from thresher._rdd.api.refusals import refusal

Message = TypeVar("Message")

# Functions for which Sail gives another answer than Spark, rather than an error.
_DIFFERENT = {
    *("histogram_numeric", "input_file_block_length", "input_file_block_start", "input_file_name", "schema_of_csv"),
    *("spark_partition_id", "try_avg", "try_parse_url"),
}
# Those for which it does so when it is given more than this many arguments.
_MOST_ARGUMENTS = {"ceil": 1, "ceiling": 1, "floor": 1, "from_json": 2, "max_by": 2, "min_by": 2}
_GENERATORS = {"explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "stack"}
_ADVICE = "Sail's answer would not be Spark's. Use a UDF, or the RDD"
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
                _check_function(part.function_name, len(part.arguments))
                _check_json_path(part.function_name, "".join(each.literal.string for each in part.arguments))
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


def _check_function(name: str, arguments: int) -> None:
    if (name := name.lower()) in _DIFFERENT:
        raise refusal(f"the SQL function {name}", _ADVICE)
    if arguments > _MOST_ARGUMENTS.get(name, arguments):
        raise refusal(f"the SQL function {name} with {arguments} arguments", _ADVICE)


def _check_json_path(name: str, strings: str) -> None:
    if name == "get_json_object" and "[*]" in strings:
        raise refusal("get_json_object with [*] in its path", _ADVICE)


def _calls(code: str) -> Iterator[tuple[str, int]]:
    """The name of each function in some SQL, with how many arguments it is given, if it has any."""
    names, counts = [""], [0]
    for found in re.finditer(r"(?:\b(\w++)\s*+)?\(|[,)]", code):
        if found[0].endswith("("):
            names.append(found[1] or "")
            counts.append(1)
        elif found[0] == ",":
            counts[-1] += 1
        elif len(names) > 1:
            yield names.pop(), counts.pop()


def _check_row_ids(functions: set[str]) -> None:
    if _ROW_ID in functions and functions & _GENERATORS:
        raise refusal(f"{_ROW_ID} beside explode", "Sail would repeat ids. Add them in a later select")


def _check_text(text: str, *, is_statement: bool) -> None:
    code = _NOT_CODE.sub(" ", text)
    if is_statement and (found := _WRITES.search(code)):
        raise refusal(f"this {(found[1] or found[2]).upper()} statement", "write tables with df.write")
    calls = set(_calls(code.lower()))
    for name, arguments in calls:
        _check_function(name, arguments)
        _check_json_path(name, text)
    if is_statement and code.lower().count("select") == 1:
        _check_row_ids({name for name, _ in calls})
