"""What a function reads from outside itself: globals, enclosing variables, attributes and lookup tables.

A kernel works on a batch ahead of the functions around it, so it may use only what none of them can change. That is
settled by reading their code, and each value is also checked again before every batch.
"""

import gc
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from thresher._callers import PACKAGE, STANDARD_LIBRARY
from thresher._lift.bytecode import LOOP_SLOTS, Instruction, decode, is_in
from thresher._lift.steps import Step
from thresher._lift.values import Const, Unsupported, Value

_MISSING = object()
_CACHED = type(lru_cache(print))
# With these, code can change a variable, or an attribute, without naming it.
_ANY_VARIABLE = frozenset({"globals", "exec", "eval", "__globals__"})
_ANY_ATTRIBUTE = _ANY_VARIABLE | {"vars", "setattr", "delattr", "__dict__", "__setattr__"}
_PUSHES = {"const", "load", "load_global", "null"}
# A container that holds more than this is data, and only its first items are looked at.
_MOST_REFERENTS = 1000


def code_of(func: object) -> CodeType | None:
    while type(func) in (partial, MethodType):
        func = func.func if isinstance(func, partial) else func.__func__  # type: ignore[attr-defined]
    return func.__code__ if type(func) is FunctionType else None


def name_of(thing: Any) -> str:
    named = FunctionType, BuiltinFunctionType, MethodType, MethodDescriptorType, type, ModuleType
    if type(thing) is _CACHED:
        thing = thing.__wrapped__
    return str((thing if issubclass(type(thing), named) else type(thing)).__name__)


def _package_of(name: str) -> str | None:
    """The installed package that a file belongs to: "" for the standard library, and None for a user's own."""
    if name.startswith(PACKAGE):
        return "thresher"
    if installed := name.partition(f"-packages{os.sep}")[2]:
        return installed.partition(os.sep)[0]
    return "" if name.startswith(STANDARD_LIBRARY) else None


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
    own = "load", code.co_varnames[0] if code.co_argcount else None
    for at, (name, arg, _) in enumerate(instructions):
        if name == "store_attribute" and code.co_name == "__init__" and instructions[at - 1][:2] == own:
            continue  # a new object is not one that has been captured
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
    """Whether all that becomes of the value just pushed is `in`, `get`, indexing or a loop."""
    above = 0
    for name, arg, _ in following:
        if above == 0 and (name, arg) in (("apply", (is_in, 2)), ("attribute", "get")):
            return True
        if above == 0 and (name == "load_and_clear" or (name, arg) == ("call", 0)):
            return True  # these start a comprehension
        if name == "loop" and above == LOOP_SLOTS - 1:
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


def _find_changes(roots: Iterable[object], packages: set[str | None]) -> _Changes:
    """The names that the user's code within reach may assign, and the ids of the objects that it may change."""
    changes = _Changes(set(), set())
    seen: dict[int, object] = {}
    pending = list(roots)
    while pending:
        holder = pending.pop()
        if id(holder) in seen or _is_closed(holder, packages):
            continue
        seen[id(holder)] = holder
        if type(holder) is not FunctionType:
            held = gc.get_referents(holder)[:_MOST_REFERENTS]
            changes.objects.update(id(item) for item in held if type(item) in (list, set, dict))
            pending += filter(gc.is_tracked, held)
            continue
        uses = (
            _uses(holder.__code__)
            if _package_of(holder.__code__.co_filename) in packages
            else _Uses(*[frozenset()] * 4)
        )
        changes.names.update(uses.assigned, _ANY_ATTRIBUTE & (uses.loaded | uses.attributes))
        for name, value in _variables(holder, uses):
            pending.append(value)
            if name in uses.handled or name not in uses.loaded:
                changes.objects.add(id(value))
    return changes


def _is_closed(holder: object, packages: set[str | None]) -> bool:
    """Modules, libraries' classes, and those of our objects that leave their contents behind, such as accumulators."""
    cls = type(holder)
    if issubclass(cls, type):
        name = holder.__module__
        module = None if name == "__main__" else sys.modules.get(name)
        return module is not None and _package_of(vars(module).get("__file__") or os.__file__) not in packages
    return issubclass(cls, ModuleType) or (str(cls.__module__).startswith("thresher") and "__reduce__" in vars(cls))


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

    def __init__(self, roots: list[object]) -> None:
        self._roots = [root.func if isinstance(root, Step) else root for root in roots]
        codes = filter(None, map(code_of, self._roots))
        # The user's code is that in their own files, and in any installed package that a step comes from.
        self.packages = {None, *(_package_of(code.co_filename) for code in codes)} - {"", "thresher"}

    @cached_property
    def changes(self) -> _Changes:
        return _find_changes(self._roots, self.packages)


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

    def may_inline(self, func: FunctionType) -> bool:
        return _package_of(func.__code__.co_filename) in {"thresher", *self._neighbours.packages}

    def attribute(self, owner: object, name: str) -> Value:
        """A plain method, or an attribute that is stored in a module or an object rather than computed."""
        cls = type(owner)

        def inherited(key: str) -> object:
            return next((vars(base)[key] for base in cls.__mro__ if key in vars(base)), _MISSING)

        def stored() -> object:
            return vars(owner).get(name, inherited(name))

        shared = type(inherited(name))
        is_computed = type(inherited("__getattribute__")) is FunctionType or issubclass(cls, type)
        is_computed |= hasattr(shared, "__get__") and shared is not FunctionType
        if is_computed or inherited("__dict__") is _MISSING or stored() is _MISSING:
            raise Unsupported(f"the attribute {name} of {name_of(owner)}")
        found = self._read(name, stored, _ANY_VARIABLE if cls is ModuleType else _ANY_ATTRIBUTE)
        return Const(MethodType(found.value, owner)) if shared is FunctionType and name not in vars(owner) else found

    def _read(self, name: str, look: Callable[[], object], reflection: frozenset[str] = _ANY_VARIABLE) -> Const:
        names = self._neighbours.changes.names
        if name in names or not names.isdisjoint(reflection):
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
