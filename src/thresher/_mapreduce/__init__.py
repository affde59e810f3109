"""Hadoop's programming model: `Job` for Python, and Streaming for any executable. Both only build plans."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thresher._mapreduce.job import Job, Step

__all__ = ["Job", "Step"]


def __getattr__(name: str) -> Any:
    # Lazily, as the other front doors borrow modules from here and have no use for these.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from thresher._mapreduce import job

    return getattr(job, name)
