"""The optional dependencies."""

from thresher.errors import UsageError


def require(module: str, extra: str, purpose: str) -> None:
    """Names the extra that brings `module`, if that is missing."""
    from importlib.util import find_spec

    if not find_spec(module):
        raise UsageError(f"{purpose} needs the [{extra}] extra: pip install 'thresher[{extra}]'")
