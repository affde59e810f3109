"""A fresh process for each attempt, where `spark.python.worker.reuse` is false.

The worker then runs none of the user's code and starts no thread. It forks a child for each attempt, and waits. The
child shares its process group and its channel, so it is killed and heard as the worker would be, and if it dies the
worker dies in the same way.
"""

import atexit
import gc
import importlib
import io
import mmap
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FunctionType, ModuleType
from typing import NoReturn

from thresher._callers import is_installed
from thresher._plan.runtime import Runtime

# Packages that take long to import, and that read nothing of a task's own as they load. Once a child has imported
# modules of these, of Python's or of Thresher's, the worker does too, so that later children need not.
_LIBRARIES = {
    *("boto3", "botocore", "bs4", "cv2", "dateutil", "lxml", "networkx", "nltk", "numpy", "pandas", "PIL", "pyarrow"),
    *("requests", "scipy", "sklearn"),
}
_NAMES_BYTES = 1 << 20

# Whether this process ends with its attempt.
is_child = False
# A task that has variables of the user's own clears this, as a library may read them when it is imported.
shares_libraries = True


class Forker:
    def __init__(self) -> None:
        # A child that has done its work writes a line here: the modules that are worth importing before the next fork.
        self._note = mmap.mmap(-1, _NAMES_BYTES)
        self._wanted: list[str] = []

    def run(self, work: Callable[[], object]) -> None:
        """Calls `work` in a child. Returns only if that call did."""
        preload_libraries(self._wanted)
        gc.freeze()  # or the child's collections would copy every page
        self._note[0] = 0
        if not (pid := os.fork()):
            self._be_child(work)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if not self._note[0]:
            _die_likewise(status)
        self._wanted = self._note[1 : self._note.find(b"\n", 1)].decode().split()

    def _be_child(self, work: Callable[[], object]) -> NoReturn:
        global is_child
        try:
            is_child, known = True, set(sys.modules)
            if generator := sys.modules.get("numpy.random"):  # Python reseeds only its own
                generator.seed()
            work()
            names = [name for name in list(sys.modules) if name not in known and _is_shareable(name)]
            line = f"{' '.join(names)}\n".encode()
            self._note[1 : 1 + len(line)] = line
            self._note[0] = 1
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0 if self._note[0] else 1)


def _is_shareable(name: str) -> bool:
    package = name.partition(".")[0]
    wanted = package == "thresher" or (
        shares_libraries and (package in _LIBRARIES or package in sys.stdlib_module_names)
    )
    return wanted and is_installed(getattr(sys.modules.get(package), "__file__", None) or "")


def libraries_of(names: Mapping[str, object]) -> list[str]:
    """The modules of those packages that a module's globals come from."""
    homes = (
        each.__name__ if type(each) is ModuleType else each.__module__
        for each in names.values()
        if type(each) in (ModuleType, FunctionType) or isinstance(each, type)
    )
    return sorted({home for home in map(str, homes) if home.partition(".")[0] in _LIBRARIES and _is_shareable(home)})


def preload_libraries(modules: Iterable[str]) -> None:
    for name in modules:
        with suppress(Exception):  # a task that needs it will say what is wrong
            importlib.import_module(name)


def preload(*modules: str) -> None:
    """For a worker's setup: imports modules of Thresher's that every child will need."""
    for module in modules:
        importlib.import_module(f"thresher.{module}")


def _die_likewise(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def publish_script(function: object) -> None:
    """Lets `pickle`, and so `multiprocessing`, find by name what came from the script along with this function."""
    names = getattr(function, "__globals__", {})
    if is_child and names.get("__name__") == "__main__":
        vars(sys.modules["__main__"]).update(names)


@contextmanager
def as_program(runtime: Runtime) -> Iterator[None]:
    """Ends a task as Python ends a program, so that what it left to an exit handler or in a file's buffer is kept."""
    yield
    run_exit_handlers()
    for file in open_files():
        with suppress(ValueError):  # closed with its wrapper
            file.close()


def run_exit_handlers() -> None:
    """Waits for the task's threads too."""
    if is_child:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()


def open_files() -> list[io.IOBase]:
    """The files that the task has open, each before those that it may wrap."""
    base = io.IOBase.__mro__[1]  # the concrete class, which is ten times as quick to test for
    files = [each for each in gc.get_objects() if issubclass(type(each), base)] if is_child else []
    files = [file for file in files if _is_writable(file) and not isinstance(file, io.BytesIO | io.StringIO)]
    return sorted(
        files, key=lambda f: (not isinstance(f, io.TextIOBase), type(f).__module__ == "_io", type(f) is io.FileIO)
    )


def _is_writable(file: io.IOBase) -> bool:
    try:
        return not file.closed and file.writable()
    except (ValueError, AttributeError):  # detached, or half made
        return False
