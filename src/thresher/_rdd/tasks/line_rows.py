"""The rows of `spark.read.text(path).rdd`, and how to do without them.

Nearly every program takes the line straight out of its row. Making the rows would cost more than the rest of such a
job, and would keep what follows from being lifted.
"""

import dis
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from thresher._plan.runtime import Runtime
from thresher._plan.transform import PlainPass
from thresher._records import Chunks, records
from thresher._records.row import named_row

# The ways to take the line out. Comparing with them, rather than with opcodes, works on any version of Python.
_SPELLINGS: tuple[Callable[[Any], Any], ...] = (lambda row: row[0], lambda row: row.value, lambda row: row["value"])
_SEEING_LOCALS = {"eval", "exec", "locals", "vars"}


class AsRows(PlainPass):
    def run(self, chunks: Chunks, partition: int, runtime: Runtime) -> Chunks:
        fields = ["value"]
        yield (named_row(fields, (line,)) for line in records(chunks))


def taking_line(func: Callable[[Any], Any]) -> Callable[[Any], Any] | None:
    """A copy of `func` that takes the line rather than its row, if that is all it wants of the row."""
    # Any other function travels by name, which a copy cannot.
    if type(func) is not FunctionType or (func.__module__ != "__main__" and "<" not in func.__qualname__):
        return None
    code = func.__code__
    if code.co_argcount < 1 or code.co_varnames[0] in code.co_cellvars or _SEEING_LOCALS.intersection(code.co_names):
        return None
    row, instructions, patched = code.co_varnames[0], list(dis.get_instructions(code)), bytearray(code.co_code)
    accesses = [_access(spelling.__code__) for spelling in _SPELLINGS]
    for at, instruction in enumerate(instructions):
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        if instruction.opcode not in dis.haslocal or row not in names:
            continue
        if "LOAD_FAST" not in instruction.opname or row in names[:-1]:
            return None
        after = instructions[at + 1 : at + 4]
        found = [access for access in accesses if list(map(_meaning, after[: len(access)])) == access]
        if not found:
            return None
        start, stop = after[0].offset, after[len(found[0])].offset
        patched[start:stop] = bytes([dis.opmap["NOP"], 0]) * ((stop - start) // 2)
    code = code.replace(co_code=bytes(patched))
    copy = FunctionType(code, func.__globals__, func.__name__, func.__defaults__, func.__closure__)
    copy.__kwdefaults__ = func.__kwdefaults__
    return copy


def _access(code: CodeType) -> list[tuple[Any, ...]]:
    """What a spelling does between loading the row and returning."""
    instructions = list(dis.get_instructions(code))
    load = next(at for at, instruction in enumerate(instructions) if instruction.opcode in dis.haslocal)
    return list(map(_meaning, instructions[load + 1 : -1]))


def _meaning(instruction: dis.Instruction) -> tuple[Any, ...]:
    effect = dis.stack_effect(instruction.opcode, instruction.arg)
    return instruction.opname, repr(instruction.argval), effect, instruction.is_jump_target
