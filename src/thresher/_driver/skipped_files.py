"""The files in the history folder that hold a run's skipped records: one for each job, with a JSON object per line."""

import os
from collections import defaultdict
from contextlib import suppress

from thresher._events import SkippedRecord
from thresher.errors import ThresherError

VERSION = 1
_FOLDER = "skipped"


def save_skipped(history: str, run: str, job: int, records: list[SkippedRecord]) -> str:
    """Gives the file's path. Only its owner can read it."""
    import json

    path = os.path.join(history, _FOLDER, f"{run}-job-{job}.jsonl")
    try:
        for folder in history, os.path.dirname(path):  # `makedirs` gives its mode to the last folder only
            os.makedirs(folder, 0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="ascii") as file:
            file.writelines(json.dumps({"version": VERSION, **record}) + "\n" for record in records)
    except OSError as error:
        raise ThresherError(
            f"cannot save the skipped records to {path}: {error.strerror}; set thresher.history.dir elsewhere"
        ) from None
    return path


def list_skipped(history: str) -> dict[str, dict[int, str]]:
    """Paths, by run and then by job."""
    found: defaultdict[str, dict[int, str]] = defaultdict(dict)
    with suppress(OSError), os.scandir(os.path.join(history, _FOLDER)) as entries:
        for entry in entries:
            run, _, job = entry.name.removesuffix(".jsonl").rpartition("-job-")
            if run.startswith("app-") and job.isdecimal() and entry.name.endswith(".jsonl"):
                found[run][int(job)] = entry.path
    return dict(found)
