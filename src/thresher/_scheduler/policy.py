"""The numbers that the scheduler decides by. Times are in seconds."""

from __future__ import annotations

from typing import NamedTuple

from thresher._settings import Settings

# A task gets this many attempts for faults that are not its code's: a dead worker, a dead node, a bad file.
ATTEMPTS_FOR_FAULTS = 4


class Policy(NamedTuple):
    max_errors: int  # attempts that may end in an exception
    max_faults: int
    max_backups: int  # per task; 0 turns backups off
    straggler_multiplier: float
    straggler_quantile: float
    straggler_minimum: float
    locality_wait: float
    silence_timeout: float  # 0 is never, here and below
    progress_timeout: float
    node_strikes: int  # a node is avoided once this many tasks have failed on it and then succeeded elsewhere
    node_timeout: float

    @classmethod
    def of(cls, settings: Settings) -> Policy:
        cluster = settings.cluster
        max_errors = cluster.attempts or settings.max_failures or (1 if cluster.local else ATTEMPTS_FOR_FAULTS)
        return cls(
            max_errors=max_errors,
            max_faults=max(max_errors, ATTEMPTS_FOR_FAULTS),
            max_backups=settings.max_backups if settings.speculation else 0,
            straggler_multiplier=settings.speculation_multiplier,
            straggler_quantile=settings.speculation_quantile,
            straggler_minimum=settings.speculation_minimum,
            locality_wait=settings.locality_wait,
            silence_timeout=settings.silence_timeout,
            progress_timeout=settings.progress_timeout,
            node_strikes=settings.node_strikes,
            node_timeout=settings.node_timeout,
        )
