"""Wording an attempt's exception for the person who wrote the job."""

import errno
import os
import signal

import cloudpickle

from thresher._callers import PACKAGE, STANDARD_LIBRARY
from thresher._plan.runtime import Runtime
from thresher._shuffle.fetch import FetchFailed
from thresher._storage.commit import WriteFailed
from thresher._storage.retries import Transient
from thresher._task import details
from thresher._task.details import frames_of, is_ours
from thresher._task.messages import Details, Failure
from thresher.errors import ThresherError

STOP_ITERATION = "Caught StopIteration thrown from user's code; failing the task"
NEEDS_INLINE = "cannot stop in a worker, which has no terminal; use --master inline, or SparkContext('inline')"
_RECORD_LENGTH = 500


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def disk_full(error: BaseException, folder: str) -> ThresherError:
    reason = error.strerror if isinstance(error, OSError) else error
    return ThresherError(
        f"cannot write to the scratch folder {os.path.dirname(folder)}: {reason}; "
        "free some space there, or set spark.local.dir to a folder that has more"
    )


def is_fatal(error: BaseException) -> bool:
    """Whether the engine raised it, so that a task which has caught it and gone on is short of records."""
    return isinstance(error, FetchFailed) or (isinstance(error, ThresherError | OSError) and not _raised_by_user(error))


def describe(error: BaseException, runtime: Runtime) -> Failure:
    split, folder = runtime.split, runtime.workspace.folder
    if isinstance(error, FileNotFoundError) and _names_scratch(error, folder):
        os.makedirs(folder, 0o700, exist_ok=True)
        return Failure(f"its scratch folder {folder} was deleted", fault=True)
    if is_disk_full(error) and not _raised_by_user(error):
        error = disk_full(error, folder)
    if isinstance(error, WriteFailed) and isinstance(error.reason, Transient):
        return Failure(str(error), fault=True)
    if isinstance(error, ThresherError):
        return Failure(str(error), cloudpickle.dumps(error))
    lines = [user_traceback(error)]
    if _wanted_pair(error):
        lines.append("Each record here must be a (key, value) pair.")
    if type(error).__name__ == "BdbQuit":
        lines.append(f"A debugger {NEEDS_INLINE}")
    stop = _stop_iteration(error)
    records = details.records_in([*frames_of(error), *(frames_of(stop) if stop else ())])
    for record in records[:1]:
        lines.append(f"The record was {show(record, _RECORD_LENGTH)}")
    if split is not None:
        lines.append(f"The task was reading {split}")
    found = Details(
        details.pack_record(records[0]) if records else None,
        None if split is None else str(split),
        details.position_of(records, runtime),
        details.pack_cause(stop or error),
    )
    return Failure("\n".join(lines), fault=_command_was_killed(error), details=found)


def user_traceback(error: BaseException) -> str:
    """Python's own report, without our frames."""
    import traceback

    stop = _stop_iteration(error)
    report = traceback.TracebackException.from_exception(stop or error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(PACKAGE)]
        pending += [linked for linked in (part.__cause__, part.__context__, *(part.exceptions or ())) if linked]
    text = "".join(report.format()).rstrip()
    return f"{text}\nRuntimeError: {STOP_ITERATION}" if stop else text


def show(record: object, length: int) -> str:
    try:
        text = repr(record[: length + 1] if isinstance(record, str | bytes) else record)
    except Exception:
        text = object.__repr__(record)
    return text if len(text) <= length else f"{text[:length]}..."


def _stop_iteration(error: BaseException) -> BaseException | None:
    """The StopIteration behind `error`, which a generator will have turned into a RuntimeError."""
    if type(error) is RuntimeError and error.args == ("generator raised StopIteration",):
        return error.__cause__
    return error if isinstance(error, StopIteration) else None


def _command_was_killed(error: BaseException) -> bool:
    """Nothing sends SIGKILL to itself by mistake, so this is like the death of a worker."""
    from thresher._plan.pipes import CommandFailed

    return any(isinstance(each, CommandFailed) and each.status == -signal.SIGKILL for each in (error, error.__cause__))


def _wanted_pair(error: BaseException) -> bool:
    """Whether the engine could not take a record apart, and no note says why it tried."""
    if type(error) not in (TypeError, ValueError) or hasattr(error, "__notes__") or _raised_by_user(error):
        return False
    return "values to unpack (expected 2" in str(error) or str(error).startswith("cannot unpack non-iterable")


def _names_scratch(error: OSError, folder: str) -> bool:
    return folder in (error.filename, os.path.dirname(str(error.filename))) and not _raised_by_user(error)


def _raised_by_user(error: BaseException) -> bool:
    """Whether the innermost frame outside the standard library is not ours."""
    frames = [
        each for each in frames_of(error) if is_ours(each) or not each.f_code.co_filename.startswith(STANDARD_LIBRARY)
    ]
    return bool(frames) and not is_ours(frames[-1])
