"""Telling which functions have no state, so that a private copy for each partition would be a waste."""

from opcode import opmap
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

_REACHING_OUT = {opmap[name] for name in ("STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME")}
# The ways to a function's own globals, which are part of its copy.
_REFLECTIVE = {"globals", "eval", "exec", "getattr", "vars", "f_globals", "gi_frame", "cr_frame", "ag_frame"}


def is_stateless(func: object) -> bool:
    """True of None, of a module's native function, and of one that uses nothing but its arguments and built-ins."""
    if isinstance(func, BuiltinFunctionType):
        return isinstance(func.__self__, ModuleType)
    if not isinstance(func, FunctionType):
        return func is None
    if func.__closure__ or func.__defaults__ or func.__kwdefaults__ or func.__dict__:
        return False
    codes = [func.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        if not _REACHING_OUT.isdisjoint(code.co_code[::2]):
            return False
        if any(name in func.__globals__ or name in _REFLECTIVE or name.startswith("__") for name in code.co_names):
            return False
    return True
