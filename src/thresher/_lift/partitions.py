"""Functions of a whole partition that treat each record alone: `csv.reader`, and "set up, loop, yield".

Such a function gives the same for a partition as for its records one by one, so it is lifted like a `flatMap`. That is
settled from all of its bytecode, as tracing does not see every path.
"""

from __future__ import annotations

import csv
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from thresher._core import Column
from thresher._core import kernels as k
from thresher._lift import uses
from thresher._lift.bytecode import SUPPORTED, handlers
from thresher._lift.captures import Captures
from thresher._lift.neighbours import Neighbours
from thresher._lift.objects import MISSING, cell_contents
from thresher._lift.steps import Step, StepKind
from thresher._lift.trace import SampleTooLarge
from thresher._lift.tracer import Tracer
from thresher._lift.uses import Code
from thresher._lift.values import Const, Items, Unknown, Unsupported
from thresher._records import Chunk

_GENERATOR = 0x20
# None of these makes anything that a turn of the loop could change for the next.
_SETTING_UP = {
    "attribute", "build_tuple", "const", "copy", "function", "import", "load", "load_cell", "load_global", "null",
    "pop", "set_function_attribute", "store", "store_cell",
}  # fmt: skip
_LEAVING = {"const", "pop", "return", "raise"}


class Recordwise(NamedTuple):
    step: Step
    # If its records are lines for `csv.reader`, what `k.csv_fields` takes besides them.
    csv_options: tuple[Any, ...] | None

    def leading(self, chunks: Iterator[Chunk], rest: list[Chunk]) -> Iterator[Chunk]:
        """The chunks up to the first line that may not be a whole row. What is left of that one goes in `rest`."""
        for chunk in chunks:
            if self.csv_options is None:
                yield chunk
            elif not isinstance(chunk, Column) or chunk.kind != "str":
                rest.append(chunk)
                return
            elif (stop := _whole_rows(chunk, self.csv_options)) == len(chunk):
                yield chunk
            else:
                rest.append(chunk.slice(stop, len(chunk)))
                yield chunk.slice(0, stop)
                return


def _whole_rows(lines: Column, options: tuple[Any, ...]) -> int:
    quoted = k.rows_where(k.contains(lines, Column([chr(options[1])])))
    try:
        _, missed = k.csv_fields(lines.gather(quoted), *options)
    except OverflowError:
        return 0
    return int(quoted[missed[0]]) if missed else len(lines)


def recordwise(func: Callable[[Any], Any], neighbours: Neighbours) -> Recordwise | None:
    """None unless the function is of this kind, and what it does before its loop is pure."""
    if (reads_csv := _reads_csv(func)) is None or not neighbours.reads_all_from(1):
        return None
    t = Tracer(Column([""]).slice(0, 0), Captures(neighbours), running=False)
    try:
        t.call(Const(func), [Items(list, [t.input if reads_csv else Unknown()])])
    except (Unsupported, SampleTooLarge):
        return None
    options = [tuple(var.args[1:]) for var, _, _ in t.checks if var.kernel is k.csv_fields]
    if reads_csv and not options:
        return None
    return Recordwise(Step(StepKind.PARTITION, func), options[0] if reads_csv else None)


def _reads_csv(func: object) -> bool | None:
    """Whether the records go through `csv.reader`, or None if the function may do more than take each in turn."""
    if func is csv.reader or (type(func) is partial and func.func is csv.reader and not func.args):
        return True
    if not SUPPORTED or type(func) is not FunctionType or not func.__code__.co_argcount:
        return None
    code = uses.read(func.__code__)
    use, reads_csv = _only_use(code, code.code.co_varnames[0]), False
    if use and code.argument(use) == 0 and _callee(func, code, use.at) is csv.reader:
        use, reads_csv = _one(code, use.at), True
    if use is None:
        return None
    at, names = use.at, [each.name for each in code.instructions]
    calls = [before for before in range(at) if names[before].startswith("call")]
    callees = [_callee(func, code, call) for call in calls]
    if any(names[before] not in _SETTING_UP and before not in calls for before in range(at)):
        return None
    if sum(callee is not re.compile for callee in callees) > reads_csv:
        return None
    if names[at] == "loop":
        return reads_csv if _is_plain_loop(code, at) else None
    if code.code.co_flags & _GENERATOR:
        return None
    if names[at] == "return":
        return reads_csv or None
    # What is left is `return (... for record in records)`.
    if code.instructions[at][:2] != ("call", 0) or names[at + 1 :] != ["return"] or len(code.inner) != 1:
        return None
    inner = code.inner[0]
    head = _only_use(inner, ".0")
    return reads_csv if head and _is_plain_loop(inner, head.at) else None


def _only_use(code: Code, variable: str) -> uses.Use | None:
    loads = list(code.loads(variable))
    stores = sum(name.startswith("store") and arg == variable for name, arg, _ in code.instructions)
    is_set_once = stores == (variable not in code.code.co_varnames[: code.code.co_argcount])
    return _one(code, loads[0][1]) if len(loads) == 1 and loads[0][0] is code and is_set_once else None


def _one(code: Code, at: int) -> uses.Use | None:
    """The one use of what an instruction pushes, which may pass through a variable."""
    if len(found := code.uses(at)) != 1:
        return None
    name, arg, _ = code.instructions[found[0].at]
    return _only_use(code, arg) if name == "store" else found[0]


def _callee(func: Any, code: Code, call: int) -> object:
    if call not in code.callees or not (path := code.path_to(code.callees[call])):
        return MISSING
    stores = [at for at, each in enumerate(code.instructions) if each[:2] == ("store", path.variable)]
    value: object = MISSING
    if path.instruction == "load_global":
        value = func.__globals__.get(path.variable, MISSING)
    elif path.variable in code.code.co_freevars:
        value = cell_contents(func.__closure__[code.code.co_freevars.index(path.variable)])
    elif len(stores) == 1 and code.instructions[stores[0] - 1][:2] in (("import", "csv"), ("import", "re")):
        value = sys.modules[code.instructions[stores[0] - 1].arg]
    for name in path.attributes:
        value = vars(value).get(name, MISSING) if value is csv or value is re else MISSING
    return value


def _is_plain_loop(code: Code, head: int) -> bool:
    """Whether a generator ends with this loop, never leaves it but by raising, and carries nothing between turns."""
    instructions, caught = code.instructions, handlers(code.code)
    name, stop, _ = instructions[head]
    if name != "loop" or not code.code.co_flags & _GENERATOR:
        return False
    body = range(head + 1, stop)
    if any(each.name not in _LEAVING for each in instructions[stop:]):
        return False

    def following(at: int) -> list[int]:
        name, arg, _ = instructions[at]
        targets = [at + 1] * (name not in ("jump", "raise")) + [arg] * name.startswith(("jump", "loop", "yield_from"))
        return (
            [*targets, caught[at].target]
            if at in caught and instructions[caught[at].target].name != "raise"
            else targets
        )

    if any(at in caught and instructions[caught[at].target].name != "raise" for at in range(head + 1)):
        return False
    if any(instructions[at].name == "return" or not all(head <= to < stop for to in following(at)) for at in body):
        return False
    assigned = {arg for at in body for name, arg, _ in [instructions[at]] if name in ("store", "store_cell")}
    shared = {*code.code.co_freevars, *(arg for name, arg, _ in instructions[:head] if name == "load_cell")}
    # An inner function could carry a variable along too.
    if any(
        name == "store_cell" and arg in each.code.co_freevars
        for each in code.nested()
        for name, arg, _ in each.instructions
    ):
        return False
    return shared.isdisjoint(assigned) and not any(_is_read_first(code, head, following, name) for name in assigned)


def _is_read_first(code: Code, head: int, following: Callable[[int], list[int]], variable: str) -> bool:
    """Whether a turn may read a variable before it has set it."""
    pending, seen = [head + 1], {head}
    while pending:
        if (at := pending.pop()) not in seen:
            seen.add(at)
            name, arg, _ = code.instructions[at]
            if name in ("load", "load_cell") and arg == variable:
                return True
            if name not in ("store", "store_cell") or arg != variable:
                pending += following(at)
    return False
