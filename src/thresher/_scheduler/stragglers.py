"""Telling when an attempt has taken too long."""

from thresher._scheduler.graph import Attempt, Task
from thresher._scheduler.policy import Policy

# Seconds without any use of a processor. It spans several heartbeats, so one that comes late is not a stall.
_STALL = 2.0


def overdue(attempt: Attempt, policy: Policy, now: float) -> str | None:
    """Why the attempt should be given up, if it should."""
    if 0 < policy.silence_timeout < now - attempt.heard_at:
        return f"its worker was silent for {policy.silence_timeout:g} s (spark.network.timeout)"
    if 0 < policy.progress_timeout < now - attempt.progressed_at:
        return f"it timed out after {policy.progress_timeout:g} s without progress (thresher.task.timeout)"
    return None


def may_back_up(task: Task, policy: Policy) -> bool:
    return (
        bool(task.attempts)
        and not task.missing
        and (task.troubles.backups if task.troubles else 0) < policy.max_backups
    )


def stalled(task: Task, policy: Policy, now: float) -> bool:
    """Whether every attempt has done nothing for longer than is usual in the stage. It needs no finished peers."""
    limit = max(_STALL, policy.straggler_minimum, policy.straggler_multiplier * task.stage.longest_pause)
    return all(now - attempt.worked_at > limit for attempt in task.attempts)


def slow(task: Task, policy: Policy, now: float) -> bool:
    """Whether even the newest attempt has run much longer than the stage's median, once enough tasks have finished."""
    stage, running = task.stage, now - task.attempts[-1].started_at
    enough = max(1, int(policy.straggler_quantile * (stage.finished + stage.wanted)))
    if running <= policy.straggler_minimum or stage.finished < enough or not stage.durations:
        return False
    return running > policy.straggler_multiplier * sorted(stage.durations)[len(stage.durations) // 2]
