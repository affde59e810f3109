"""Checkpoints: datasets that are saved as pickle files, and then forget their parent."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from thresher._driver import Driver
from thresher._driver.saving import save
from thresher._formats.pickles import PickleReader, write_pickles
from thresher._plan.arrange import alias
from thresher._plan.dataset import Dataset
from thresher._storage import SPARK, FileSplit, list_files, splits


class Checkpoint(Dataset):
    """Stands for its parent until it is written. That happens before any stage that holds it is planned."""

    why = "it is to be saved as a checkpoint"

    def __init__(self, parent: Dataset, path: str) -> None:
        super().__init__("checkpoint", alias(parent, "").operator, [parent], parent.partitioner)
        self.path = path
        self.written = False
        self._splits: list[FileSplit] = []
        self._writing = threading.Lock()

    def write(self, driver: Driver, properties: Mapping[str, str]) -> None:
        with self._writing:
            if self.written:
                return
            (parent,) = self.parents
            # Names of one width, so that they are listed in partition order.
            part_name = f"part-{{:0{max(5, len(str(self.num_partitions)))}d}}"
            save(
                driver, parent, self.path, write_pickles, name="checkpoint", part_name=part_name, properties=properties
            )
            files = list_files([self.path], driver.settings, SPARK._replace(comma_lists=False))
            self._splits = splits.whole(files, driver.settings)
            self.operator, self.parents, self.explained = PickleReader(), (), None
            self.cached = self.cached or parent.cached
            self.written = True

    def split(self, partition: int) -> Any:
        return self._splits[partition]
