"""One path through a function's code, as it is traced."""

from __future__ import annotations

from dataclasses import dataclass

from thresher._lift.trace import Trace
from thresher._lift.values import UNSET, Value

# In place of an instruction's index: an exception leaves the function.
OUT = 1 << 30


@dataclass
class State:
    """Where one path has got to. `mask` is the rows that take it."""

    mask: Value
    stack: list[Value]
    variables: dict[str, Value]

    def fork(self, mask: Value) -> State:
        return State(mask, list(self.stack), dict(self.variables))

    def pop(self, count: int) -> list[Value]:
        popped = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return popped

    def join(self, t: Trace, other: State) -> State:
        def merge(own: Value, its: Value) -> Value:
            return UNSET if UNSET in (own, its) else t.merge(self.mask, own, its)

        variables = {name: merge(value, other.variables.get(name, UNSET)) for name, value in self.variables.items()}
        return State(t.any_of(self.mask, other.mask), list(map(merge, self.stack, other.stack)), variables)


# Paths, each after the index of the instruction that it goes on with.
Successors = list[tuple[int, State]]
