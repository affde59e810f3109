"""Making a long-lived worker look, for the length of one phase, like the process that mrjob would have started."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from typing import IO, Any, NamedTuple

from thresher._compat.mrjob.conf import combine_envs
from thresher._formats.parts import side_folder
from thresher._mapreduce.environment import task_variables, working_folder
from thresher._plan.pipes import Command, obey_reporter, pipe_bytes
from thresher._plan.runtime import Runtime
from thresher._records.report import Report
from thresher._task.nodes import set_environment

REPORTER = b"reporter:"


class Surroundings(NamedTuple):
    jobconf: Mapping[str, str]
    cmdenv: Mapping[str, str]
    setup: str  # a shell script, or nothing
    saves: bool = False  # whether the task writes a part file, and so may add files of its own to the output

    @contextmanager
    def prepared(self, runtime: Runtime, is_map: bool) -> Iterator[tuple[str, dict[str, str]]]:
        """A working folder and a whole environment, once the set-up script has run in them."""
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
def entered(folder: str, env: Mapping[str, str], stdout: IO[bytes], report: Report) -> Iterator[None]:
    """Inside, what is printed goes to `stdout`, and reporter lines on stderr are obeyed."""
    with ExitStack() as stack:
        stack.callback(setattr, sys, "path", sys.path)
        stack.callback(set_environment, dict(os.environ))
        extra = env.get("PYTHONPATH", "") if env.get("PYTHONPATH") != os.environ.get("PYTHONPATH") else ""
        paths = [os.path.join(folder, path) for path in extra.split(os.pathsep) if path]
        sys.path = [folder, *paths, *map(os.path.abspath, sys.path)]
        set_environment(env)
        stack.enter_context(chdir(folder))
        printed = io.TextIOWrapper(stdout, "utf-8", write_through=True)
        stack.callback(printed.detach)
        stack.enter_context(redirect_stdout(printed))
        logged = io.TextIOWrapper(_Stderr(report), "utf-8", "backslashreplace", line_buffering=True)
        stack.callback(logged.flush)
        stack.enter_context(redirect_stderr(logged))
        yield


class _Stderr(io.FileIO):
    def __init__(self, report: Report) -> None:
        super().__init__(2, "wb", closefd=False)
        self._report = report

    def write(self, data: Any) -> int:
        for line in bytes(data).splitlines(keepends=True):
            if not (line.startswith(REPORTER) and obey_reporter(line.removeprefix(REPORTER), self._report)):
                super().write(line)
        return len(data)
