"""Standard input and output as a job's own. Tasks may run twice, so what they read and write has to be in files."""

import os
import shutil
import sys
from collections.abc import Iterable

from thresher._task import failures
from thresher.errors import ThresherError


def spool(blocks: Iterable[bytes], scratch: str) -> str:
    """The path of a copy in the scratch folder. A second call gives the same copy."""
    if not os.path.exists(path := os.path.join(scratch, "STDIN")):
        try:
            with open(path, "wb") as file:
                file.writelines(blocks)
        except OSError as error:
            raise (failures.disk_full(error, scratch) if failures.is_disk_full(error) else error) from None
    return path


def print_parts(folder: str | os.PathLike[str]) -> None:
    """Copies a finished output to standard output, in partition order."""
    if sys.stdout is None or sys.stdout.closed:
        raise ThresherError("the output cannot be printed, as standard output is closed")
    sys.stdout.flush()
    for name in sorted(os.listdir(folder), key=lambda name: (len(name), name)):
        with open(os.path.join(folder, name), "rb") as part:
            shutil.copyfileobj(part, sys.stdout.buffer)
    sys.stdout.flush()
