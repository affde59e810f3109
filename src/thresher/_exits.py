"""Turning a command's failure into one message and an exit status."""

import os
import sys

from thresher._standard_streams import reserve_descriptors
from thresher.errors import ThresherError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# As a shell reports deaths by SIGINT and SIGPIPE. `submit` starts Python twice, so nothing is imported to name them.
_INTERRUPTED, _PIPE_CLOSED = 130, 141

# How the program is ending, for the event log: an exception, or a `SystemExit` with its status. None until it is known.
ending: BaseException | None = None


def exit_status(program: str, command: "Callable[[], int]") -> int:
    """Runs `command`. Any exception that is not Thresher's own goes on, for its traceback."""
    reserve_descriptors()
    try:
        status = _noting_ending(command)
        if sys.stdout and not sys.stdout.closed:
            sys.stdout.flush()
    except ThresherError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, `head` say, has gone. Without this the interpreter complains again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return _PIPE_CLOSED
    return status


def _noting_ending(command: "Callable[[], int]") -> int:
    """A command that reports an error itself, and returns a status, sets `ending` to that error."""
    global ending
    try:
        status = command()
    except BaseException as error:
        ending = error
        raise
    ending = ending or SystemExit(status)
    return status
