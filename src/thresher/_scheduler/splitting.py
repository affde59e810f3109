"""How a task that covers several partitions is split, when it turns out large or slow, or fails.

Each function gives runs that together are the task's own, in order.
"""

from thresher._scheduler.graph import Shuffle, Task

# A task of several partitions reads about this many bytes at most.
TASK_BYTES = 32 << 20


def evenly(run: range, length: int) -> list[range]:
    return [run[start : start + length] for start in range(0, len(run), length)]


def by_measured_size(task: Task) -> list[range]:
    """For a task whose inputs are ready."""
    shuffled = sum(need.size for need in task.needs if isinstance(need, Shuffle))
    return evenly(task.partitions, max(TASK_BYTES * task.stage.partitions // (shuffled + 1), 1))


def after_hand_back(run: range, kept: int) -> list[range]:
    """The partitions next to the slow ones are likely to be slow too, so the runs start short and double."""
    runs, length = [run[:kept]], kept
    while rest := run[runs[-1].stop - run.start :]:
        runs.append(rest[:length])
        length *= 1 + (len(runs) > 2)
    return runs
