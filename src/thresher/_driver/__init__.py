"""The driver runs plans: it tells the scheduler what happens and hands the scheduler's instructions to a backend."""

from thresher._driver.driver import Driver, worker_setups
from thresher._driver.jobs import Job, JobResult, StageStatus
from thresher._task.site import Shared

__all__ = ["Driver", "Job", "JobResult", "Shared", "StageStatus", "worker_setups"]
