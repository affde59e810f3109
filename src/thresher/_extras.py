"""The optional dependencies."""

from thresher.errors import UsageError


def require(module: str, extra: str, purpose: str) -> None:
    """Names the extra that brings `module`, if that is missing.

    The hint names no package, as `thresher` on an index would be someone else's.
    """
    from importlib.util import find_spec

    if not find_spec(module):
        raise UsageError(
            f"{purpose} needs the [{extra}] extra: run pip install '.[{extra}]' in Thresher's checkout, "
            f"or put [{extra}] after the path of its wheel"
        )
