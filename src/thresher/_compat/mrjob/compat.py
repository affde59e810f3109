"""Reading job properties under any of their names."""

import os
from collections.abc import Mapping
from typing import Any

from thresher._properties import aliases


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    """A property of the running task, such as `mapreduce.map.input.file`."""
    for name in variable, *aliases(variable):
        if (value := os.environ.get(name.replace(".", "_"))) is not None:
            return value
    return default


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    return next((jobconf[alias] for alias in (name, *aliases(name)) if alias in jobconf), default)
