"""The optional dependencies."""

from thresher.errors import UsageError


def install_hint(extra: str) -> str:
    """It names no package, as `thresher` on an index would be someone else's."""
    return f"run pip install '.[{extra}]' in Thresher's checkout, or put [{extra}] after the path of its wheel"


def require(module: str, extra: str, purpose: str) -> None:
    """Names the extra that brings `module`, if that is missing."""
    from importlib.util import find_spec

    if not find_spec(module):
        raise UsageError(f"{purpose} needs the [{extra}] extra: {install_hint(extra)}")
