"""`RDD`: caching and checkpoints."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from thresher._plan.stages import frontier
from thresher._rdd.api.lineage import Lineage
from thresher._rdd.values.storage_level import StorageLevel
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._rdd.api.checkpoints import Checkpoint
    from thresher._rdd.api.rdd import RDD

T_co = TypeVar("T_co", covariant=True)


class Persistence(Lineage[T_co]):
    _level = StorageLevel.NONE
    _checkpoint: Checkpoint | None = None
    _locally_checkpointed = False

    @property
    def is_cached(self) -> bool:
        return self._level != StorageLevel.NONE

    @property
    def is_checkpointed(self) -> bool:
        """Whether `checkpoint` has been called. `isCheckpointed` tells whether it has been written."""
        return self._checkpoint is not None

    def cache(self) -> RDD[T_co]:
        """Keeps each partition once an action has computed it, outside the workers' memory. Returns this RDD."""
        return self.persist()

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> RDD[T_co]:
        """`cache`, at a level that is remembered but makes no difference."""
        if not isinstance(storageLevel, StorageLevel):
            raise TypeError(f"persist needs a StorageLevel, not {storageLevel!r}")
        if self._locally_checkpointed:  # it is cached for good, and Spark lets its level be set again
            return self._whole
        if self.is_cached and storageLevel != self._level:
            # Programs that catch this look for its first words.
            raise UsageError(f"Cannot change storage level: this RDD is kept as {self._level}; call unpersist first")
        self._level = storageLevel
        if self.is_cached:
            self._stand_on(self._dataset)
            self._base.cached = True
        return self._whole

    def unpersist(self, blocking: bool = False) -> RDD[T_co]:
        """Deletes the cached partitions. Returns this RDD, which can still be computed."""
        if self.is_cached and not self._locally_checkpointed:
            self._level = StorageLevel.NONE
            for dataset in (self._base, *(self._base.parents if self._checkpoint else ())):
                stage, dataset.cached, dataset.cache_stage = dataset.cache_stage, False, None
                if stage:
                    self.ctx._driver.drop(stage)
        return self._whole

    def getStorageLevel(self) -> StorageLevel:
        """The level given to `persist`, or `StorageLevel.NONE`."""
        return self._level

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Deletes the shuffle outputs that this RDD is computed from. They are made again if they are needed."""
        for dataset in self._base.parents if self._base.cached else ():
            for stage in frontier(dataset):
                if stage.shuffled:
                    self.ctx._driver.drop(stage)
        for stage in frontier(self._base):
            if stage.shuffled:
                self.ctx._driver.drop(stage)

    def checkpoint(self) -> None:
        """Has the next action save this RDD under `SparkContext.setCheckpointDir`, and forget how it was computed."""
        from thresher._rdd.api.checkpoints import Checkpoint

        if (folder := self.ctx.getCheckpointDir()) is None:
            raise UsageError("call SparkContext.setCheckpointDir before checkpoint, or use localCheckpoint")
        if self._checkpoint is None:
            self._checkpoint = Checkpoint(self._dataset, f"{folder}/rdd-{self._id}")
            self._stand_on(self._checkpoint)
            self.ctx._due_checkpoints.add(self._checkpoint)

    def localCheckpoint(self) -> None:
        """Caches this RDD for good. Its lineage is no longer walked, but is kept to rebuild a lost partition."""
        self.persist(self._level if self.is_cached else StorageLevel.MEMORY_AND_DISK)
        self._locally_checkpointed = True

    def isCheckpointed(self) -> bool:
        """Whether an action has stored the checkpoint, of either kind."""
        if self._locally_checkpointed:
            return self._base.cache_stage is not None
        return self._checkpoint is not None and self._checkpoint.written

    def isLocallyCheckpointed(self) -> bool:
        """Whether `localCheckpoint` has been called."""
        return self._locally_checkpointed

    def getCheckpointFile(self) -> str | None:
        """The folder of the checkpoint, once it is written. `SparkContext.pickleFile` reads it."""
        return self._checkpoint.path if self._checkpoint and self._checkpoint.written else None
