"""What a user's function can learn about the task that runs it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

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
        stageId: int | None = None,
        partitionId: int | None = None,
        attemptNumber: int | None = None,
        taskAttemptId: int | None = None,
        localProperties: Mapping[str, str] | None = None,
    ) -> None:
        """Whatever is not given is that of the attempt that asks, so a context made on the driver works in tasks."""
        self._stage, self._partition = stageId, partitionId
        self._attempt, self._attempt_id = attemptNumber, taskAttemptId
        self._properties = localProperties

    def _given_or_running(self, field: str) -> Any:
        given = getattr(self, f"_{field}")
        return getattr(runtime.current, field, None) if given is None else given

    @classmethod
    def get(cls) -> TaskContext | None:
        """The context of the running attempt, or None on the driver."""
        return cls() if runtime.current else None

    @classmethod
    def from_json(cls, json: Mapping[str, Any]) -> TaskContext:
        """A context from a dict with the constructor's arguments among its keys."""
        names = ("stageId", "partitionId", "attemptNumber", "taskAttemptId", "localProperties")
        return cls(**{name: json[name] for name in names if name in json})

    def stageId(self) -> int:
        """The stage that the task belongs to."""
        return cast(int, self._given_or_running("stage"))

    def partitionId(self) -> int:
        """The partition that the task computes."""
        return cast(int, self._given_or_running("partition"))

    def attemptNumber(self) -> int:
        """How many attempts at this task came before."""
        return cast(int, self._given_or_running("attempt"))

    def taskAttemptId(self) -> int:
        """A number that no other attempt of this SparkContext has."""
        return cast(int, self._given_or_running("attempt_id"))

    def getLocalProperty(self, key: str) -> str | None:
        """What `SparkContext.setLocalProperty` had set in the thread that started the job."""
        return (self._given_or_running("properties") or {}).get(key)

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
