"""Standard input as a job's input. Tasks split their input and may read it again, so it has to be a file."""

import os
from collections.abc import Iterable

from thresher._task import failures


def spool(blocks: Iterable[bytes], scratch: str) -> str:
    """The path of a copy in the scratch folder. A second call gives the same copy."""
    if not os.path.exists(path := os.path.join(scratch, "STDIN")):
        try:
            with open(path, "wb") as file:
                file.writelines(blocks)
        except OSError as error:
            raise (failures.disk_full(error, scratch) if failures.is_disk_full(error) else error) from None
    return path
