"""The folder and the variables that mrjob would have started a phase with."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from thresher._callers import is_installed
from thresher._compat.mrjob.conf import combine_envs
from thresher._formats.parts import side_folder
from thresher._mapreduce.environment import entered, task_variables, working_folder
from thresher._plan.pipes import Command, pipe_bytes
from thresher._plan.runtime import Runtime
from thresher._task import isolation
from thresher._task.nodes import set_environment

# Kept, so that their files are still there to be closed when the task ends.
_forgotten: list[object] = []


class TaskEnvironment(NamedTuple):
    jobconf: Mapping[str, str]
    cmdenv: Mapping[str, str]
    setup: str  # a shell script, or nothing
    saves: bool = False  # whether the step's output is saved, so that its tasks may add files to it

    @contextmanager
    def prepared(self, runtime: Runtime, is_map: bool) -> Iterator[tuple[str, dict[str, str]]]:
        """A working folder and a whole environment, once the set-up script has run in them."""
        if self.cmdenv or self.setup:
            isolation.shares_libraries = False
        with working_folder(runtime) as folder:
            properties = {**self.jobconf, "mapreduce.job.local.dir": folder}
            if self.saves:
                properties["mapreduce.task.output.dir"] = side_folder(runtime)
            env = combine_envs({**os.environ, **task_variables(properties, runtime, is_map)}, self.cmdenv)
            if self.setup:
                script = f"MRJOB_WORKING_FOLDER=$PWD\n{{\n{self.setup}\n}} >&2\nexec /usr/bin/env -0"
                command = Command(["/bin/sh", "-ec", script], env, folder, "set-up script")
                entries = os.fsdecode(b"".join(pipe_bytes(command, (), runtime.report))).split("\0")
                env = dict(entry.split("=", 1) for entry in entries if entry)
            yield folder, env


@contextmanager
def adopted(folder: str, env: Mapping[str, str], runtime: Runtime) -> Iterator[None]:
    """Gives them to this process. Afterwards a forked one forgets the user's modules, which a combiner imports anew."""
    before, modules = dict(os.environ), set(sys.modules)
    extra = env.get("PYTHONPATH", "") if env.get("PYTHONPATH") != before.get("PYTHONPATH") else ""
    try:
        with entered(folder):
            # The side files come first, as they outlast the folder and a traceback shows their lines.
            sys.path[:0] = [
                runtime.files,
                folder,
                *(os.path.join(folder, path) for path in extra.split(os.pathsep) if path),
            ]
            _set_variables(env)
            yield
    finally:
        _set_variables(before)
    for name in sys.modules.keys() - modules if isolation.is_child else ():
        path = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
        if path.endswith(".py") and not is_installed(path):
            _forgotten.append(sys.modules.pop(name))


def _set_variables(env: Mapping[str, str]) -> None:
    set_environment(env)
    time.tzset()
    tempfile.tempdir = None
