"""Results that the code after a lifted step could tell from CPython's, because columns hold values and not objects."""

from thresher._core import Column
from thresher._core import kernels as k
from thresher._lift.neighbours import Neighbours
from thresher._lift.trace import Trace
from thresher._lift.values import Builder, Const, Either, Entries, Items, Scope, Unsupported, Value, Var

_MUTABLE = frozenset({"list", "group", "any", "dict", "dataclass"})
# Each list that these give is a new one.
_MAKE_LISTS = {
    Column.with_flavor, k.concat_lists, k.cut_by_regex, k.rsplit, k.slice_lists, k.sort_lists, k.split, k.split_on,
    k.split_words,
}  # fmt: skip


def check_results(t: Trace, value: Value, packed: Value, after: Neighbours) -> None:
    """Refuses the results, or leaves some rows to CPython, unless copies of them are as good for what comes `after`."""
    if not after.has_code_from(0):
        return
    if after.sees_identity_from(0):
        raise Unsupported("results that a later function may compare by identity")
    if not isinstance(packed, Var):
        return
    places = _mutable_places(packed.sample)
    if places > 1 or (places == 1 and _has_loop(t.scope, None)):
        made: list[Value] = []
        if not _is_new(value, t.scope, made) or len(set(made)) < len(made):
            raise Unsupported("a list or dict that the next function could be given twice")
    if not packed.sample.kinds.isdisjoint({"float", "any"}):
        t.emit(k.without_nans, packed)  # a dict or a list finds a NaN only by identity


def _mutable_places(column: Column) -> int:
    """How many mutable objects a row may hold, where two stands for any more."""
    kind = column.flavor if column.kind == "list" else column.kind
    return (kind in _MUTABLE) + sum(map(_mutable_places, column.children)) * (2 if column.kind == "list" else 1)


def _has_loop(inner: Scope, outer: Scope | None) -> bool:
    """Whether one row of `outer` may have several of `inner`."""
    around = set(outer.lineage()) if outer else set()
    return any(scope.layout for scope in inner.lineage() if scope not in around)


def _is_new(value: Value, scope: Scope, made: list[Value]) -> bool:
    """Whether each mutable object in the value is made afresh for each row of `scope`. Adds them to `made`."""
    match value:
        case Const():
            return True
        case Either():
            return _is_new(value.yes, scope, made) and _is_new(value.no, scope, made)
        case Items() if issubclass(value.cls, tuple):
            return all(_is_new(field, scope, made) for field in value.values)
        case Entries():
            made.append(value)
            return isinstance(value.pairs, Builder) and not _has_loop(scope, value.pairs.scope)
        case Builder():
            made.append(value)
            return not _has_loop(scope, value.scope) and all(_is_new(p.item, p.scope, made) for p in value.pieces)
        case Var():
            if not (places := _mutable_places(value.sample)):
                return True
            made.append(value)
            # Two fields of a record that was read are two objects, but two that kernels picked may be one.
            is_own = value.kernel in _MAKE_LISTS or _is_from_input(value)
            return places == 1 and is_own and not _has_loop(scope, value.scope)
    return False


def _is_from_input(var: Var) -> bool:
    while var.kernel is k.field:
        var = var.args[0]
    return var.kernel is Column
