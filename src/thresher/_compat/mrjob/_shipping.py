"""What travels to the workers: the job's class, and the files of its tasks' working folders."""

from __future__ import annotations

import ast
import io
import marshal
import os
import pickle
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from thresher._compat.mrjob.util import expand_path, file_ext
from thresher._plan.snapshot import Snapshot
from thresher.errors import InputError, UsageError

if TYPE_CHECKING:
    from thresher._compat.mrjob.job import MRJob


class JobClass:
    """A job's class in a form that any worker can load.

    The class of a script travels twice. Its source, less the `if __name__ == "__main__":` block, runs once in each
    worker, for what it does to the process (`csv.field_size_limit`, say) and for what pickle cannot carry. A pickle
    then brings the class's globals as they are now, since that block may have changed them.
    """

    def __init__(self, job_class: type[MRJob]) -> None:
        self._name, self._path, self._argv = job_class.__name__, job_class.mr_job_script(), list(sys.argv)
        script = vars(sys.modules["__main__"]) if job_class.__module__ == "__main__" else {}
        self._source = _definitions(self._path) if script and self._path else None
        # `pickle`, and so PickleProtocol, looks the script's other classes up by name.
        classes = {name: cls for name, cls in script.items() if isinstance(cls, type) and cls.__module__ == "__main__"}
        self._snapshot: Snapshot[tuple[type[MRJob], dict[str, type]]] | None = None
        try:
            self._snapshot = Snapshot((job_class, classes))
        except pickle.PicklingError as error:
            if not self._source or script.get(self._name) is not job_class:
                raise UsageError(
                    f"{self._name} cannot be sent to the workers ({error}); define it at the top level of its script, "
                    'and start the job under `if __name__ == "__main__":`'
                ) from None

    def load(self) -> type[MRJob]:
        failure = _run_once(self._source, self._path, tuple(self._argv)) if self._source else None
        script = vars(sys.modules["__main__"])
        if self._snapshot:
            job_class, classes = self._snapshot.load()
            script.update(classes)
        elif failure:
            raise failure
        else:
            job_class = script[self._name]
        return job_class


def _definitions(path: str) -> bytes | None:
    """A script's code without its `__main__` blocks. None if it has none, as it is then not safe to run again."""
    with open(path, "rb") as file:
        module = ast.parse(file.read(), path)
    guards = ("__name__ == '__main__'", "'__main__' == __name__")
    kept = [node for node in module.body if not (isinstance(node, ast.If) and ast.unparse(node.test) in guards)]
    if len(kept) == len(module.body):
        return None
    return marshal.dumps(compile(ast.Module(kept, []), path, "exec", dont_inherit=True))


@cache
def _run_once(code: bytes, path: str, argv: tuple[str, ...]) -> BaseException | None:
    """Gives any failure, which matters only without a pickle: the script may open a file that was not shipped."""
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__, sys.argv = path, list(argv)
    try:
        # The driver has shown what it prints. The stream stays open, as the script may keep it.
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")):
            exec(marshal.loads(code), vars(script))
    except (Exception, SystemExit) as failure:
        return failure
    return None


class SideFile(NamedTuple):
    path: str
    unpack: bool = False
    importable: bool = False


class SideFiles:
    """The contents of a task's working folder, by name."""

    def __init__(self) -> None:
        self.named: dict[str, SideFile] = {}

    def add(self, entry: str, *, unpack: bool = False, importable: bool = False) -> str:
        """Takes `PATH` or `PATH#NAME`, and gives the name. Of two files called `a.txt`, the second is `a-1.txt`."""
        path, _, name = entry.rpartition("#") if "#" in entry else (entry, "", "")
        if "://" not in path:
            path = os.path.abspath(expand_path(path) or "")
            if not os.path.exists(path):
                raise InputError(f"{path} is to be shipped with the job, but does not exist")
        file = SideFile(path, unpack, importable)
        if not name:
            base = name = os.path.basename(path)
            extension = file_ext(base)
            number = 0
            while self.named.get(name, file) != file:
                number += 1
                name = f"{base.removesuffix(extension)}-{number}{extension}"
        if self.named.setdefault(name, file) != file:
            raise UsageError(f"{self.named[name].path} and {path} cannot both be shipped as {name}")
        return name

    def add_from_setup(self, commands: Sequence[str]) -> str:
        """One shell script. In the commands, `FILE#NAME`, `ARCHIVE#NAME/` and `FOLDER/#NAME` ship what they name."""

        def ship(match: re.Match[str]) -> str:
            path, name, slash = match.groups()
            is_folder = path.endswith("/")
            name = self.add(f"{path}#{name}", unpack=bool(slash) and not is_folder)
            return f'"$MRJOB_WORKING_FOLDER"/{name}{slash or "/" * is_folder}'

        path_and_name = r"""((?:\w+://)?[^\s:;='"#]*[^\s:;='"#$])#([^\s:;='"/]*)(/?)"""
        return "\n".join(re.sub(path_and_name, ship, command) for command in commands)
