"""Reducers that change their first argument, which tracing cannot follow. Their usual spellings are listed."""

import itertools
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from thresher._lift.bytecode import SUPPORTED, decode, handlers


def _sources() -> Iterator[tuple[str, str]]:
    """What a function of `a` and `b` means, and its body."""
    yield from (("extend", body) for body in ("a.extend(b)\nreturn a", "return a.extend(b) or a"))
    yield from (("append", body) for body in ("a.append(b)\nreturn a", "return a.append(b) or a", "a += [b]\nreturn a"))
    yield "append", "return a + [b]"
    starts = ("", "a"), ("c = a.copy()\n", "c"), ("a = a.copy()\n", "a")
    loops = ("k, v in b.items()", "v"), ("k in b", "b[k]"), ("k in b.keys()", "b[k]")
    sums = ["A[k] = A.get(k, 0) + V", "A[k] = V + A.get(k, 0)"]
    for add in "A[k] += V", "A[k] = A[k] + V":
        for test in "A", "A.keys()":
            sums += f"if k in {test}: {add}\n else: A[k] = V", f"if k not in {test}: A[k] = V\n else: {add}"
    for (start, total), (loop, value), step in itertools.product(starts, loops, sums):
        yield "counts", f"{start}for {loop}:\n {step}\nreturn A".replace("A", total).replace("V", value)


def _form(code: CodeType) -> tuple[object, ...]:
    """Equal for code that differs only in the names of its variables and in its layout."""
    numbers = {name: at for at, name in enumerate(code.co_varnames[: code.co_argcount])}
    return tuple(
        (name, numbers.setdefault(arg, len(numbers)) if name in ("load", "store") else repr(arg))
        for name, arg, _ in decode(code)
    )


@cache
def _meanings(counts: bool) -> dict[tuple[object, ...], str]:
    found = {}
    for meaning, body in _sources():
        if (meaning == "counts") == counts:
            module = compile("def f(a, b):\n " + body.replace("\n", "\n "), "<idiom>", "exec")
            found[_form(next(code for code in module.co_consts if isinstance(code, CodeType)))] = meaning
    return found


def meaning_of(func: object) -> str | None:
    """ "extend", "append" or "counts", if it does just that to two lists, a list and an item, or two dicts."""
    if not SUPPORTED or type(func) is not FunctionType:
        return None
    code = func.__code__
    if code.co_argcount != 2 or code.co_kwonlyargcount or code.co_freevars or handlers(code):
        return None
    names = {name for name, _, _ in decode(code)}
    return _meanings("store_item" in names).get(_form(code)) if "load_global" not in names else None


def as_list(value: Any) -> list[Any]:
    return [value]


class StartingFrom:
    """Makes a key's first value by adding to a copy of a zero value that may change."""

    def __init__(self, zero: Any, func: Callable[[Any, Any], Any]) -> None:
        self.zero, self.func = zero, func

    def __call__(self, value: Any) -> Any:
        return self.func(deepcopy(self.zero), value)


def is_list_of_one(create: object) -> bool:
    """Whether it gives `[value]`."""
    if type(create) is StartingFrom:
        return type(create.zero) is list and not create.zero and meaning_of(create.func) == "append"
    is_plain = type(create) is FunctionType and create.__code__.co_argcount == 1 and not create.__closure__
    return is_plain and _form(create.__code__) == _form(as_list.__code__)  # type: ignore[attr-defined]
