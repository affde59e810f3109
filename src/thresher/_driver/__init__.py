"""The driver runs plans: it tells the scheduler what happens and hands the scheduler's instructions to a backend."""

from thresher._driver.driver import Driver
from thresher._driver.jobs import JobHandle, JobResult, StageStatus
from thresher._task.nodes import Shared

__all__ = ["Driver", "JobHandle", "JobResult", "Shared", "StageStatus"]
