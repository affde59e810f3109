"""What the scheduler answers with: things to do, and things to make known."""

from typing import NamedTuple, TypeAlias

from thresher._scheduler.graph import Attempt
from thresher._shuffle.fetch import Location


class Start(NamedTuple):
    attempt: Attempt


class Kill(NamedTuple):
    """End the attempt's slot. The scheduler then expects `slot_lost`."""

    attempt: Attempt


class Remove(NamedTuple):
    location: Location


class StageEnded(NamedTuple):
    """None of its tasks is wanted any more. It starts again if its outputs are lost."""

    stage: int


class JobEnded(NamedTuple):
    job: int
    error: Exception | None


class OutputsLost(NamedTuple):
    stage: int
    partitions: list[int]
    reason: str


class NodeAvoided(NamedTuple):
    node: str


Instruction: TypeAlias = Start | Kill | Remove | StageEnded | JobEnded | OutputsLost | NodeAvoided
