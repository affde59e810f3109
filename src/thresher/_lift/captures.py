"""What a function reads from outside itself: globals, enclosing variables, attributes and lookup tables.

A kernel works on a batch ahead of the functions around it, so it may use only what none of them can change. That is
settled by reading their code, and each value is also checked again before every batch.
"""

import gc
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from thresher._lift.bytecode import Instruction, decode, is_in
from thresher._lift.values import Const, Unsupported, Value

_MISSING = object()
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# With these, code can change a variable without naming it.
_REFLECTION = {"globals", "vars", "setattr", "delattr", "exec", "eval", "__dict__", "__setattr__", "__globals__"}
_PUSHES = {"const", "load", "load_global", "null"}


def is_library(code: CodeType) -> bool:
    name = code.co_filename
    return name.startswith((_STANDARD_LIBRARY, _PACKAGE, "<frozen")) or "site-packages" in name


class _Uses(NamedTuple):
    """The names in a function's code, and in that of the functions within it."""

    assigned: frozenset[str]
    loaded: frozenset[str]
    handled: frozenset[str]  # loaded for more than looking something up
    attributes: frozenset[str]


@lru_cache(maxsize=512)
def _uses(code: CodeType) -> _Uses:
    instructions = decode(code)
    assigned, loaded, handled, attributes = set(), set(), set(), set()
    for at, (name, arg, _) in enumerate(instructions):
        if name in ("store_global", "store_attribute") or (name.startswith("store_cell") and arg in code.co_freevars):
            assigned.add(arg)
        elif name == "attribute":
            attributes.add(arg)
        elif name == "load_global" or (name == "load" and arg in code.co_freevars):
            loaded.add(arg)
            if not _is_lookup(instructions[at + 1 : at + 40]) and not _is_translation(instructions[at - 2 : at + 2]):
                handled.add(arg)
    inner = [_uses(const) for const in code.co_consts if isinstance(const, CodeType)]
    return _Uses(
        *(frozenset().union(*sets) for sets in zip((assigned, loaded, handled, attributes), *inner, strict=True))
    )


def _is_lookup(following: list[Instruction]) -> bool:
    """Whether all that becomes of the value just pushed is `in`, `get` or indexing."""
    above = 0
    for name, arg, _ in following:
        if above == 0 and (name, arg) in (("apply", (is_in, 2)), ("attribute", "get")):
            return True
        if above == 1 and (name, arg) == ("apply", (operator.getitem, 2)):
            return True
        popped = 0 if name in _PUSHES else {"attribute": 1, "apply": name == "apply" and arg[1]}.get(name)
        if name in ("call", "build_tuple", "build_slice"):
            popped = arg + 2 * (name == "call")
        if popped is None or popped > above:
            return False
        above += 1 - popped
    return False


def _is_translation(around: list[Instruction]) -> bool:
    """Whether the third of these pushes the one argument of `translate`."""
    pairs = [(name, arg) for name, arg, _ in around]
    return pairs[:2] + pairs[3:] == [("attribute", "translate"), ("null", None), ("call", 1)]


class _Changes(NamedTuple):
    names: set[str]
    objects: set[int]


def _find_changes(roots: Iterable[object]) -> _Changes:
    """The names that the user's code within reach may assign, and the ids of the objects that it may change."""
    changes = _Changes(set(), set())
    seen: dict[int, object] = {}
    pending = list(roots)
    while pending:
        holder = pending.pop()
        if id(holder) in seen or isinstance(holder, ModuleType):
            continue
        seen[id(holder)] = holder
        if type(holder) is not FunctionType:
            held = gc.get_referents(holder)
            if isinstance(holder, type):
                held = [*vars(holder).values(), *holder.__bases__] if holder.__module__ != "builtins" else []
            changes.objects.update(id(item) for item in held if type(item) in (list, set, dict))
            pending += filter(gc.is_tracked, held)
            continue
        library = is_library(holder.__code__)
        uses = _Uses(*[frozenset()] * 4) if library else _uses(holder.__code__)
        changes.names.update(uses.assigned, _REFLECTION & (uses.loaded | uses.attributes))
        for name, value in _variables(holder, uses):
            pending.append(value)
            if name in uses.handled or name not in uses.loaded:
                changes.objects.add(id(value))
    return changes


def _variables(function: FunctionType, uses: _Uses) -> Iterator[tuple[str, object]]:
    named = [(name, function.__globals__.get(name)) for name in uses.loaded]
    named += zip(function.__code__.co_freevars, map(_contents, function.__closure__ or ()), strict=True)
    yield from named
    for _, value in named:
        if isinstance(value, ModuleType):
            yield from (("", vars(value).get(attribute)) for attribute in uses.attributes)
    yield from (("", held) for held in (function.__defaults__, function.__kwdefaults__, vars(function)))


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


class Neighbours:
    """The functions that run in one pass over a partition, and so can disturb each other."""

    def __init__(self, roots: Iterable[object]) -> None:
        self._roots = roots

    @cached_property
    def changes(self) -> _Changes:
        return _find_changes(self._roots)


class Captures:
    """The outside values that one trace relies on."""

    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours
        self._guards: list[Callable[[], bool]] = []
        self._read_only: dict[int, object] = {}

    def hold(self) -> bool:
        """Whether everything is as it was when it was read."""
        return all(guard() for guard in self._guards)

    def global_named(self, name: str, namespace: dict[str, Any], builtins: dict[str, Any]) -> Value:
        return self._read(name, lambda: namespace.get(name, builtins.get(name, _MISSING)))

    def cell(self, name: str, cell: CellType) -> Value:
        return self._read(name, lambda: _contents(cell))

    def attribute(self, owner: object, name: str) -> Value:
        """An attribute that is stored in a module or an object, rather than computed."""
        cls = type(owner)
        lookups = {vars(base).get("__getattribute__") for base in cls.__mro__}
        is_computed = any(isinstance(lookup, FunctionType) for lookup in lookups) or isinstance(owner, type)
        if is_computed or hasattr(cls, name) or name not in getattr(owner, "__dict__", ()):
            raise Unsupported(f"the attribute {name} of {getattr(owner, '__name__', cls.__name__)}")
        return self._read(name, lambda: vars(owner).get(name, _MISSING))

    def _read(self, name: str, look: Callable[[], object]) -> Value:
        names = self._neighbours.changes.names
        if name in names or not names.isdisjoint(_REFLECTION):
            raise Unsupported(f"{name}, which a function may assign to")
        if (value := look()) is _MISSING:
            raise Unsupported(f"{name}, which is not defined")
        self._guards.append(lambda: look() is value)
        return Const(value)

    def read_only(self, value: object) -> Value:
        """A value that is known not to change."""
        self._read_only[id(value)] = value
        return Const(value)

    def table(self, value: Value) -> Any:
        """A captured tuple, list, set or dict, provided that it stays as it is."""
        assert isinstance(value, Const)
        table = value.value
        if type(table) in (list, set, dict):
            if id(table) not in self._read_only and id(table) in self._neighbours.changes.objects:
                raise Unsupported(f"a captured {type(table).__name__} that a function may change")
            size = len(table)
            self._guards.append(lambda: len(table) == size)
        return table
