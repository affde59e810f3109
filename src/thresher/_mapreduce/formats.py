"""Input and output as Hadoop's properties describe them."""

import os
from functools import partial
from typing import Any

from thresher._driver import Driver, JobResult
from thresher._driver.saving import hadoop_options, save
from thresher._formats.parts import Write
from thresher._mapreduce.output import write_separated
from thresher._plan.dataset import Dataset
from thresher._properties import Properties
from thresher._storage import HADOOP, Dialect

# Unless a number of maps is asked for, no file is cut finer than this just to keep the slots busy.
_WORTHWHILE_SPLIT_BYTES = 4 << 20


def dialect(properties: Properties) -> Dialect:
    least = 1 if "mapreduce.job.maps" in properties else _WORTHWHILE_SPLIT_BYTES
    return HADOOP._replace(min_split=least).obeying(properties)


def wanted_maps(properties: Properties, driver: Driver, *, map_only: bool) -> int:
    """Without reducers each map writes a part, and the parts should not depend on the machine."""
    return properties.number("mapreduce.job.maps", 1 if map_only else driver.slots)


def write_pairs(properties: Properties) -> Write:
    separator = properties.separator("mapreduce.output.textoutputformat.separator", may_be_empty=True)
    return partial(write_separated, separator)


def save_parts(
    driver: Driver,
    dataset: Dataset,
    path: str | os.PathLike[str],
    write: Write,
    properties: Properties,
    **options: Any,
) -> JobResult:
    """`options` are those of `save`."""
    return save(driver, dataset, path, write, name=driver.settings.app_name, **hadoop_options(properties) | options)
