"""A command as mapper, combiner or reducer: how it is started, fed and read."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Literal, NamedTuple

from thresher import _core
from thresher._core import Column, hadoop
from thresher._formats.parts import side_folder
from thresher._mapreduce.environment import configured_variables, task_variables, working_folder
from thresher._mapreduce.streaming.local_files import make_private
from thresher._plan.pipes import Command, CommandFailed, running
from thresher._plan.runtime import Runtime
from thresher._properties import Properties
from thresher._records.report import Report
from thresher._storage import cut_lines
from thresher.errors import UsageError

Role = Literal["mapper", "combiner", "reducer"]


def split_words(command: str) -> list[str]:
    """Hadoop's rule, which is not the shell's: spaces and quotes end a word, and nothing is escaped or expanded."""
    return [word for found in re.findall(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""", command) if (word := "".join(found))]


def is_bare(properties: Properties, name: str) -> bool:
    """Whether the lines of a stream, such as `stream.map.output`, are keys alone."""
    form = properties.get(name, "text").lower()
    if form not in ("text", "keyonlytext"):
        raise UsageError(f"{name}={properties[name]} is not supported; there are text and keyonlytext")
    return form == "keyonlytext"


class Framing(NamedTuple):
    """How a command's lines stand for pairs. A separator of None means that a line is a key alone."""

    input_separator: bytes | None
    output_separator: bytes | None
    key_fields: int

    @classmethod
    def of(cls, properties: Properties, side: str) -> "Framing":
        separators = [
            None
            if is_bare(properties, stream)
            else properties.separator(f"{stream}.field.separator", may_be_empty=stream.endswith("input"))
            for stream in (f"stream.{side}.input", f"stream.{side}.output")
        ]
        return cls(separators[0], separators[1], properties.number(f"stream.num.{side}.output.key.fields", 1, least=1))

    def write(self, records: Column) -> bytes:
        """Pairs, or lines that have no key."""
        if records.kind != "tuple":
            return hadoop.join_lines([records], b"")
        keys, values = records.children
        if self.input_separator is None:
            return hadoop.join_lines([keys], b"")
        if values.kind == "none":
            values = _core.repeat(b"(null)", len(values))  # how Hadoop spells the value of a bare key
        return hadoop.join_lines([keys, values], self.input_separator)

    def read(self, lines: Column) -> Column:
        if self.output_separator is None:
            return _core.tuples([lines, _core.repeat(None, len(lines))])
        return hadoop.cut_pairs(lines, self.output_separator, self.key_fields)


class Program:
    """Made on the driver, so that a bad property is refused before any task starts."""

    def __init__(
        self,
        role: Role,
        argv: list[str],
        links: Mapping[str, str],
        private: Mapping[str, bool],
        properties: Properties,
        variables: Mapping[str, str],
    ) -> None:
        """`links` go in its working folder. `private` has the paths there not to share, and whether each is copied."""
        self._role, self._links, self._private = role, links, private
        self._properties, self._variables = properties, variables
        self._framing = Framing.of(properties, "map" if role == "mapper" else "reduce")
        self._command = Command(
            argv,
            role=role,
            timeout=properties.number("mapreduce.task.timeout", 600_000) / 1000 or None,
            check=properties.flag("stream.non.zero.exit.is.failure", True),
            must_read=role != "mapper" or properties.number("stream.minRecWrittenToEnableSkip_", 1) > 0,
            reporter=os.fsencode(properties.get("stream.stderr.reporter.prefix", "reporter:")),
        )
        limit = "stream.jobconf.truncate.limit"
        self._longest_value = None if properties.get(limit, "-1") == "-1" else properties.number(limit, 0)

    def run(
        self, batches: Iterable[Column], runtime: Runtime, report: Report, *, echo: bool = True
    ) -> Iterator[Column]:
        """The pairs that one process gives for these records. Its counters and status go to `report`."""
        batches = iter(batches)
        # Reading starts first, because that is when a map learns of its input file.
        first = list(islice(batches, 1))
        blocks = map(self._framing.write, chain(first, batches))
        try:
            with self._prepared(runtime) as command, running(command._replace(echo=echo), blocks, report) as readinto:
                yield from map(self._framing.read, cut_lines(readinto, runtime.settings, f"the output of {command}"))
        except CommandFailed as error:
            message = str(error)
            if self._role == "mapper" and (split := runtime.split):
                # The report of a failed task goes on to name the file.
                message += f"\nIts input split was bytes {split.start} to {split.start + split.length}"
            raise CommandFailed(message, error.status) from None

    @contextmanager
    def _prepared(self, runtime: Runtime) -> Iterator[Command]:
        with working_folder(runtime) as folder:
            for name, path in self._links.items():
                if not os.path.lexists(link := os.path.join(folder, name)):
                    os.symlink(path, link)
            for path, copy in self._private.items():
                make_private(folder, path, copy=copy)
            program, *arguments = self._command.argv
            if not os.path.isabs(program) and os.path.isfile(path := os.path.join(folder, program)):
                if os.path.normpath(program).partition("/")[0] not in self._links:  # never the user's own file
                    os.chmod(path, os.stat(path).st_mode | stat.S_IXUSR)
                if "/" not in program and os.access(path, os.X_OK):
                    program = f"./{program}"
            yield self._command._replace(argv=[program, *arguments], env=self._environment(runtime, folder), cwd=folder)

    def _environment(self, runtime: Runtime, folder: str) -> dict[str, str]:
        properties = {**self._properties, "mapreduce.task.output.dir": side_folder(runtime)}
        described = task_variables(properties, runtime, is_map=self._role != "reducer")
        os.mkdir(scratch := os.path.join(folder, ".tmp"))
        return {
            **os.environ,
            **configured_variables(self._properties, "reduce" if self._role == "reducer" else "map"),
            **{name: value[: self._longest_value] for name, value in described.items()},
            "HADOOP_ROOT_LOGGER": "",
            "PWD": folder,
            "TMPDIR": scratch,
            **self._variables,
        }
