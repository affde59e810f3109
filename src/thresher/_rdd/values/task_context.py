"""What a user's function can learn about the task that runs it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from thresher._plan import runtime
from thresher.errors import UsageError

if TYPE_CHECKING:
    from decimal import Decimal


class TaskContext:
    """The running attempt.

    >>> sc.parallelize("ab", 2).map(lambda _: TaskContext.get().partitionId()).collect()
    [0, 1]
    """

    def __init__(
        self,
        *,
        stageId: int = 0,
        partitionId: int = 0,
        attemptNumber: int = 0,
        taskAttemptId: int = 0,
        localProperties: Mapping[str, str] | None = None,
    ) -> None:
        self._stage = stageId
        self._partition = partitionId
        self._attempt = attemptNumber
        self._attempt_id = taskAttemptId
        self._properties = localProperties or {}

    @classmethod
    def get(cls) -> TaskContext | None:
        """The context of the running attempt, or None on the driver."""
        if (attempt := runtime.current) is None:
            return None
        return cls(
            stageId=attempt.stage,
            partitionId=attempt.partition,
            attemptNumber=attempt.attempt,
            taskAttemptId=attempt.attempt_id,
            localProperties=attempt.properties,
        )

    @classmethod
    def from_json(cls, json: Mapping[str, Any]) -> TaskContext:
        """A context from a dict with the constructor's arguments among its keys."""
        names = ("stageId", "partitionId", "attemptNumber", "taskAttemptId", "localProperties")
        return cls(**{name: json[name] for name in names if name in json})

    def stageId(self) -> int:
        """The stage that the task belongs to."""
        return self._stage

    def partitionId(self) -> int:
        """The partition that the task computes."""
        return self._partition

    def attemptNumber(self) -> int:
        """How many attempts at this task came before."""
        return self._attempt

    def taskAttemptId(self) -> int:
        """A number that no other attempt of this SparkContext has."""
        return self._attempt_id

    def getLocalProperty(self, key: str) -> str | None:
        """What `SparkContext.setLocalProperty` had set in the thread that started the job."""
        return self._properties.get(key)

    def cpus(self) -> int:
        """Always 1."""
        return 1

    def cpuAmount(self) -> Decimal:
        """Always 1."""
        from decimal import Decimal

        return Decimal(1)

    def resources(self) -> dict[str, Any]:
        """Always empty: tasks are not given GPUs."""
        return {}


class SparkFiles:
    """Finds what `SparkContext.addFile` and `addArchive` added, on the driver or in a task."""

    # The running context's folder, on the driver.
    _on_driver: str | None = None

    @classmethod
    def get(cls, filename: str) -> str:
        """The absolute path of an added file, given its base name."""
        return os.path.abspath(os.path.join(cls.getRootDirectory(), filename))

    @classmethod
    def getRootDirectory(cls) -> str:
        """The folder that holds the added files."""
        if runtime.current is not None:
            return runtime.current.files
        if cls._on_driver is None:
            raise UsageError("SparkFiles needs a running SparkContext")
        return cls._on_driver
