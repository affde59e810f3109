"""How a task's process comes by the job's class."""

from __future__ import annotations

import ast
import marshal
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakValueDictionary

from thresher._plan.snapshot import Snapshot
from thresher._task import isolation
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._compat.mrjob.job import MRJob

_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


class Loader:
    """For a class that can be imported or pickled."""

    # Whether what is printed meanwhile is the task's output. Otherwise the driver has shown it already.
    prints = False

    def __init__(self, job_class: type[MRJob]) -> None:
        self._snapshot = Snapshot(job_class)

    def load(self, arguments: list[str]) -> type[MRJob] | None:
        """None if the script has made the job and called its `execute`."""
        return self._snapshot.load()


class _Own(Loader):
    """Under the master `inline`, the class itself, as under mrjob's inline runner."""

    _classes: ClassVar[WeakValueDictionary[int, type[MRJob]]] = WeakValueDictionary()

    def __init__(self, job_class: type[MRJob]) -> None:
        self._key = id(job_class)
        self._classes[self._key] = job_class

    def load(self, arguments: list[str]) -> type[MRJob]:
        return self._classes[self._key]


class _Source:
    """Some of the script's statements, to be run as `__main__`."""

    def __init__(self, statements: list[ast.stmt], path: str) -> None:
        script = vars(sys.modules["__main__"])
        spec = script.get("__spec__")  # there is one under `-m`
        self._names = {
            "__file__": path,
            "__package__": script.get("__package__"),
            "__spec__": spec and ModuleSpec(spec.name, None),
        }
        self._code = marshal.dumps(compile(ast.Module(statements, []), path, "exec", dont_inherit=True))

    def run(self, argv: list[str]) -> dict[str, Any]:
        script = sys.modules["__main__"] = ModuleType("__main__")
        vars(script).update(self._names)
        sys.argv = list(argv)
        exec(marshal.loads(self._code), vars(script))
        return vars(script)


class _Restarted(Loader):
    """As under mrjob's local runner, the script starts again with the task's arguments."""

    prints = True

    def __init__(self, job_class: type[MRJob], statements: list[ast.stmt], path: str) -> None:
        # If it ends with nothing but `run()`, the task does that itself, and passes records on as they come.
        name, last = job_class.__name__, statements[-1]
        plain = _is_guard(last) and ast.unparse(last).split("\n")[1:] == [f"    {name}.run()"]
        self._name = name if plain and not job_class._overrides("run", "execute") else None
        self._source, self._argv0 = _Source(statements[:-1] if self._name else statements, path), sys.argv[0]

    def load(self, arguments: list[str]) -> type[MRJob] | None:
        script = self._source.run([self._argv0, *arguments])
        return script[self._name] if self._name else None


class _Copied(Loader):
    """As under mrjob's inline runner, a task finds the script as it was when the job started.

    The source, less its `if __name__ == "__main__":` block, runs again for what it does to the process, such as
    `csv.field_size_limit`. A pickle then brings the class and its globals. If they do not pickle, the class is the
    one that the source defines, and only the values that the block may have changed are brought.
    """

    def __init__(self, job_class: type[MRJob], statements: list[ast.stmt], path: str) -> None:
        script = vars(sys.modules["__main__"])
        definitions = [node for node in statements if not _is_guard(node)]
        # With no such block, it is not safe to run again.
        self._source = _Source(definitions, path) if len(definitions) < len(statements) else None
        self._name, self._argv = job_class.__name__, list(sys.argv)
        self._late: list[bytes] | None = None
        # `pickle`, and so PickleProtocol, looks the script's other classes up by name.
        classes = {name: cls for name, cls in script.items() if isinstance(cls, type) and cls.__module__ == "__main__"}
        try:
            # The script's functions share their globals in a pickle, and an empty one gives a way to those.
            self._copy = Snapshot((job_class, classes, FunctionType((lambda: None).__code__, script)))
        except pickle.PicklingError:
            if not self._source or script.get(self._name) is not job_class:
                raise
            self._late = list(_late_values(statements, script))

    def load(self, arguments: list[str]) -> type[MRJob]:
        try:
            script = self._source.run(self._argv) if self._source else {}
        except (Exception, SystemExit):
            if self._late is not None:  # otherwise it may only have opened a file that was not shipped
                raise
        if self._late is None:
            job_class, classes, function = self._copy.load()
            isolation.publish_script(function)
            vars(sys.modules["__main__"]).update(classes)
            return job_class
        for name, attribute, value in map(pickle.loads, self._late):
            setattr(script[name] if attribute else sys.modules["__main__"], attribute or name, value)
        defined: type[MRJob] = script[self._name]
        return defined


def _is_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) in _GUARDS


def _late_values(statements: list[ast.stmt], script: dict[str, Any]) -> Iterator[bytes]:
    """Pickles of a global's name, perhaps an attribute, and the value: for each that the main block may have set."""
    block = [node for guard in filter(_is_guard, statements) for node in ast.walk(guard)]
    rest = [node for statement in statements if not _is_guard(statement) for node in ast.walk(statement)]
    used = {node.id for node in rest if isinstance(node, ast.Name)}
    places = {(node.id, "") for node in block if isinstance(node, ast.Name) and node.id in used}
    places |= {(name, "") for node in rest if isinstance(node, ast.Global) for name in node.names}
    for node in block:
        match node:
            case ast.Attribute(ast.Name(name), attribute, ast.Store()) if isinstance(script.get(name), type):
                places.add((name, attribute))
    for name, attribute in sorted(places):
        with suppress(Exception):  # it is a builtin, or does not pickle, and so is left to the source
            yield pickle.dumps((name, attribute, getattr(script[name], attribute) if attribute else script[name]))


def loader_for(job_class: type[MRJob], *, in_process: bool, local: bool, is_command: bool) -> Loader:
    """`local` is the runner, and `is_command` says that the script was started with the job's arguments."""
    if in_process:
        return _Own(job_class)
    try:
        if job_class.__module__ != "__main__":
            loader = Loader(job_class)
            loader.prints = local
            return loader
        statements: list[ast.stmt] = []
        if path := job_class.mr_job_script() or "":
            with open(path, "rb") as file:
                statements = ast.parse(file.read(), path).body
        return (_Restarted if local and is_command and statements else _Copied)(job_class, statements, path)
    except pickle.PicklingError as error:
        raise UsageError(
            f"{job_class.__name__} cannot be sent to the workers ({error}); define it at the top level of its script, "
            'and start the job under `if __name__ == "__main__":`'
        ) from None
