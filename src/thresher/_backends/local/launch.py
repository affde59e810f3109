"""Starting the helper process. This module imports next to nothing, as every moment before the start is lost."""

import _socket
import atexit
import os
import sys

from thresher._standard_streams import reserve_descriptors

CONTROL_FD = 3
_SIGKILL = 9
# glibc then reuses the memory of one block for the next, where it would return it and fault it in again.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(16 << 20)}
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from thresher._core import shuffle; shuffle.fix_hash_of_none(); "
    "from thresher._backends.local.helper import main; main()"
)


class Helper:
    """A fresh interpreter with a fixed hash seed, in a group of its own, out of reach of the terminal's Ctrl-C."""

    def __init__(self) -> None:
        reserve_descriptors()
        ours, theirs = _socket.socketpair()
        self.control = ours
        # The user's own folder goes last, so that a `random.py` there does not replace the one the engine imports.
        script = os.path.dirname(os.path.realpath(sys.argv[0])) if sys.argv and sys.argv[0] else ""
        package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
        paths = [path for path in sys.path if isinstance(path, str)]
        paths.sort(key=lambda path: path in ("", script) and path != package)
        self.pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", *["-O"] * sys.flags.optimize, "-c", _PROGRAM, *paths],
            {**_MALLOC, **os.environ, "PYTHONHASHSEED": "0"},
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), CONTROL_FD),
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            ],
            setpgroup=0,  # not setsid, which conda's builds of Python lack
            setsigmask=(),  # Ray's threads block some, and users' commands would inherit that
        )
        theirs.close()

    def stop(self) -> None:
        try:
            os.kill(self.pid, _SIGKILL)
            os.waitpid(self.pid, 0)
        except (ProcessLookupError, ChildProcessError):
            pass  # the program has reaped it, or is a fork of the one that started it
        self.control.close()


_spare: list[Helper] = []


def prestart() -> None:
    """Starts a helper now, for the next local driver of this process to take. It loads while the caller does."""
    if not _spare:
        _spare.append(Helper())


def take_helper() -> Helper:
    try:
        return _spare.pop()
    except IndexError:
        return Helper()


@atexit.register
def _stop_spare() -> None:
    while _spare:
        _spare.pop().stop()


os.register_at_fork(after_in_child=_spare.clear)
