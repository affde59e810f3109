"""Following jobs and stages from a program."""

from __future__ import annotations

from typing import NamedTuple

from thresher._driver import Driver, StageStatus

# The local property that names a job's group.
GROUP = "spark.jobGroup.id"

_STATUS = {"running": "RUNNING", "succeeded": "SUCCEEDED", "failed": "FAILED", "cancelled": "FAILED"}


class SparkJobInfo(NamedTuple):
    jobId: int
    stageIds: list[int]
    status: str


class SparkStageInfo(NamedTuple):
    stageId: int
    currentAttemptId: int
    name: str
    numTasks: int
    numActiveTasks: int
    numCompletedTasks: int
    numFailedTasks: int


class SparkExecutorInfo(NamedTuple):
    host: str
    port: int
    cacheSize: int
    numRunningTasks: int
    usedOnHeapStorageMemory: int = 0
    usedOffHeapStorageMemory: int = 0
    totalOnHeapStorageMemory: int = 0
    totalOffHeapStorageMemory: int = 0


class StatusTracker:
    """Made by `SparkContext.statusTracker`. It knows the running jobs and the last thousand others."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def getJobIdsForGroup(self, jobGroup: str | None = None) -> list[int]:
        """The jobs of a group, or those in no group, newest first."""
        return [job.id for job in reversed(self._driver.jobs()) if job.properties.get(GROUP) == jobGroup]

    def getActiveJobsIds(self) -> list[int]:
        """The jobs that are running."""
        return [job.id for job in self._driver.jobs() if job.status == "running"]

    def getActiveStageIds(self) -> list[int]:
        """The stages that have a task running."""
        return sorted({stage.id for stage in self._stages() if stage.active})

    def getJobInfo(self, jobId: int) -> SparkJobInfo | None:
        """None for a job that is not known."""
        for job in self._driver.jobs():
            if job.id == jobId:
                return SparkJobInfo(job.id, list(job.stages), _STATUS[job.status])
        return None

    def getStageInfo(self, stageId: int) -> SparkStageInfo | None:
        """How the stage fared in the latest job that ran it. None for a stage that is not known."""
        runs = [stage for stage in reversed(self._stages()) if stage.id == stageId]
        if (stage := max(runs, key=lambda run: run.tasks > 0, default=None)) is None:
            return None
        return SparkStageInfo(stage.id, 0, stage.name, stage.tasks, stage.active, stage.completed, stage.failed)

    def getExecutorInfos(self) -> list[SparkExecutorInfo]:
        """One entry, for all the workers together."""
        return [SparkExecutorInfo("localhost", 0, 0, sum(stage.active for stage in self._stages()))]

    def _stages(self) -> list[StageStatus]:
        return [stage for job in self._driver.jobs() for stage in job.stages.values()]
