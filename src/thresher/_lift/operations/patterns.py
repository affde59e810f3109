"""Regular expressions. A pattern that is one class of characters has kernels; `re` itself does the others."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from thresher._core import kernels as k
from thresher._lift.operations.table import borrow, function, method
from thresher._lift.values import NONE, Const, Either, Items, Match, Raises, Record, Value, constant, elements, require

if TYPE_CHECKING:
    from thresher._lift.tracer import Tracer

_NO_FLAGS = Const(0)
_CLASS = r"(?:\\[wWsSdDt]|\\[^\w]|[ ,;:]|\[\^?(?:[^\\\[\]]|\\[^0-9])+\])"


def _compiled(pattern: Value, flags: Value = _NO_FLAGS) -> re.Pattern[str]:
    try:
        compiled: re.Pattern[str] = re.compile(constant(pattern, str, re.Pattern), constant(flags, int, re.RegexFlag))
    except re.error:
        raise Raises("a pattern that is not valid") from None
    if not isinstance(compiled.pattern, str):
        raise TypeError
    return compiled


@function(re.compile)
def _compile(t: Tracer, pattern: Value, flags: Value = _NO_FLAGS) -> Value:
    return Const(_compiled(pattern, flags))


def _as_class(pattern: re.Pattern[str]) -> tuple[k.CharClass, bool] | None:
    """If the pattern is one class of characters: that class, and whether it is repeated with +."""
    text = pattern.pattern
    # Word boundaries around a run of word characters say nothing more.
    text = r"\w+" if text == r"\b\w+\b" else text
    if pattern.flags & re.VERBOSE or not re.fullmatch(_CLASS + r"\+?", text):
        return None
    return k.CharClass(pattern.fullmatch), bool(re.fullmatch(_CLASS + r"\+", text))


def _matching(name: str) -> None:
    @method(name, re.Pattern)
    def entry(t: Tracer, pattern: Value, string: Value) -> Value:
        require(string, str)
        compiled = _compiled(pattern)
        examples = [("",) * (compiled.groups + 1), None, ("", *[None] * compiled.groups)]
        found = borrow(t, partial(_groups, getattr(compiled, name)), examples, string)
        if not isinstance(found, Either):
            return found
        return Either(found.mask, Match(compiled, elements(found.yes) or ()), NONE)


def _groups(find: Callable[[str], re.Match[str] | None], text: str) -> tuple[Any, ...] | None:
    return (match[0], *match.groups()) if (match := find(text)) else None


@method("findall", re.Pattern)
def _find_all(t: Tracer, pattern: Value, string: Value) -> Value:
    require(string, str)
    compiled = _compiled(pattern)
    if simple := _as_class(compiled):
        return t.emit(k.find_class, string, *simple)
    return borrow(t, compiled.findall, [[("",) * compiled.groups if compiled.groups > 1 else ""]], string)


@method("split", re.Pattern)
def _split(t: Tracer, pattern: Value, string: Value) -> Value:
    require(string, str)
    compiled = _compiled(pattern)
    if simple := _as_class(compiled):
        return t.emit(k.split_class, string, *simple)
    return borrow(t, compiled.split, [[""]], string)


@method("sub", re.Pattern)
def _substitute(t: Tracer, pattern: Value, repl: Value, string: Value) -> Value:
    require(string, str)
    compiled, replacement = _compiled(pattern), constant(repl, str)
    if "\\" not in replacement and (simple := _as_class(compiled)):
        return t.emit(k.join, repl, t.emit(k.split_class, string, *simple))
    return borrow(t, partial(compiled.sub, replacement), [""], string)


def _module_function(name: str, arguments: int) -> None:
    @function(getattr(re, name))
    def entry(t: Tracer, pattern: Value, /, *args: Value, flags: Value = _NO_FLAGS) -> Value:
        if name not in ("split", "sub") and len(args) == 2 and flags is _NO_FLAGS:
            args, flags = args[:1], args[-1]
        if len(args) != arguments:
            raise TypeError
        return t.call(t.attribute(Const(_compiled(pattern, flags)), name), args)


for _name in ("match", "search", "fullmatch"):
    _matching(_name)
for _name in ("match", "search", "fullmatch", "findall", "split", "sub"):
    _module_function(_name, 1 + (_name == "sub"))


def _group(match: Value, which: Value) -> Value:
    if not isinstance(match, Match):
        raise TypeError
    key = constant(which, int, str)
    number = match.pattern.groupindex.get(key, key)
    if number not in range(len(match.groups)):
        raise Raises("a group that the pattern does not have")
    return match.groups[number]


@method("group", re.Match)
def _groups_named(t: Tracer, match: Value, /, *which: Value) -> Value:
    found = [_group(match, one) for one in which or [Const(0)]]
    return found[0] if len(found) == 1 else Items(tuple, found)


@function(operator.getitem)
def _group_at(t: Tracer, match: Value, which: Value, /) -> Value:
    return _group(match, which)


@method("groups", re.Match)
def _all_groups(t: Tracer, match: Value, /) -> Value:
    if not isinstance(match, Match):
        raise TypeError
    return Items(tuple, match.groups[1:])


@method("groupdict", re.Match)
def _group_dict(t: Tracer, match: Value, /) -> Value:
    if not isinstance(match, Match):
        raise TypeError
    return Record({name: match.groups[number] for name, number in match.pattern.groupindex.items()})
