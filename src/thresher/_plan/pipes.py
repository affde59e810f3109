"""Running records through an external command.

One loop polls the command's three pipes, so there are no threads, and no amount of output can deadlock it.
"""

import errno
import fcntl
import os
import re
import select
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeAlias

from thresher import _forks
from thresher._core import Column
from thresher._core.lines import join
from thresher._plan.runtime import Runtime
from thresher._records.chunks import BATCH_BYTES
from thresher._records.report import Report
from thresher._sigpipe import sigpipe_blocked
from thresher._storage import cut_lines

# The largest pipe that Linux allows anyone by default. Large pipes mean few switches between the two processes.
PIPE_BYTES = 1 << 20
# A command that was killed outright, as for want of memory, has always failed. Shells report that as the second.
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
_TAIL_BYTES = 2000
_LONGEST_STDERR_LINE = 64 << 10

Process: TypeAlias = "subprocess.Popen[bytes]"


class Command(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str] | None = None  # the whole environment; None is the worker's own
    cwd: str | None = None
    role: str = "command"  # what messages call it
    timeout: float | None = None  # seconds that it may go without reading or writing anything
    check: bool = True  # whether a non-zero exit status, other than `KILLED`, is a failure
    must_read: bool = False  # whether it is a failure to quit early on more input than the pipe holds
    reporter: bytes | None = None  # the prefix of the stderr lines that set counters and the status
    echo: bool = True  # whether its other stderr lines are copied to ours

    def __str__(self) -> str:
        return f"the {self.role} `{shlex.join(self.argv)}`"


class CommandFailed(Exception):
    """A command could not start, or ended badly. The message holds the end of its stderr."""

    __module__ = "thresher"  # as a failed job's report shows it

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # negative for a signal; None if the command did not end by itself


def pipe_lines(command: Command, lines: Iterable[Column], runtime: Runtime, *, cr: bool = False) -> Iterator[Column]:
    """The command's output lines, as bytes, given str or bytes lines. With `cr`, CR and CRLF end a line too.

    Closing the iterator kills the command.
    """
    with running(command, map(join, lines), runtime.report) as readinto:
        yield from cut_lines(readinto, runtime.settings, f"the output of {command}", None if cr else b"\n")


def pipe_bytes(command: Command, blocks: Iterable[bytes], report: Report) -> Iterator[bytes]:
    """What the command writes, given `blocks` to read. Closing the iterator kills the command."""
    buffer = memoryview(bytearray(BATCH_BYTES))
    with running(command, blocks, report) as readinto:
        while count := readinto(buffer):
            yield bytes(buffer[:count])


@contextmanager
def running(command: Command, blocks: Iterable[bytes], report: Report) -> Iterator[Callable[[memoryview], int]]:
    """Starts the command, and gives a `readinto` for its output, which feeds it `blocks` meanwhile.

    At the end of the output that raises CommandFailed or returns 0. Leaving kills all that the command started.
    """
    with _process_group() as group, _start(command, group) as process:
        try:
            yield _Exchange(command, process, blocks, report).readinto
        finally:
            process.kill()


def _start(command: Command, group: int) -> Process:
    def start(argv: Sequence[str]) -> Process:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env=command.env, cwd=command.cwd, process_group=group
        )

    try:
        return start(command.argv)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # a script with no `#!` line, which Java and the shells give to sh
            return start(["/bin/sh", "-c", 'exec "$@"', "sh", *command.argv])
        missing = error.errno == errno.ENOENT and _first_line(command).startswith(b"#!")
        reason = "the interpreter on its #! line was not found" if missing else error.strerror
        raise CommandFailed(f"{command} could not be started: {reason}{_hint(command)}") from None


def _first_line(command: Command) -> bytes:
    """Of the program, if it is named by a path."""
    with suppress(OSError):
        if "/" in command.argv[0]:
            with open(os.path.join(command.cwd or "", command.argv[0]), "rb") as program:
                return program.readline(256)
    return b""


def _hint(command: Command) -> str:
    """A likely cause of failure that the command's own words would not make plain."""
    first = _first_line(command)
    if first.startswith(b"\xef\xbb\xbf#!"):
        return " (a byte order mark hides its #! line)"
    if first.startswith(b"#!") and first.endswith(b"\r\n"):
        return " (it has Windows line endings)"
    if first and not first.startswith(b"#!") and command.argv[0].endswith((".py", ".pl", ".rb", ".js", ".R")):
        return " (it has no #! line, so sh ran it)"
    if {"|", "<", ">", "&&", ";"}.intersection(command.argv):
        return ' (it runs without a shell; a pipeline needs sh -c "...")'
    return ""


class _Exchange:
    """Moves bytes through a process's three pipes."""

    def __init__(self, command: Command, process: Process, blocks: Iterable[bytes], report: Report) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._command, self._process, self._log = command, process, _Log(command, report)
        self._open = {pipe.fileno(): pipe for pipe in (process.stdin, process.stdout, process.stderr)}
        self._stdin, self._stdout, _ = self._open
        _forks.keep_private(*self._open.values())
        self._maker = os.getpid()
        self._blocks = filter(None, blocks)
        self._unsent = memoryview(b"")
        self._offered = 0
        self._refused = False
        self._poll = select.poll()
        for pipe in self._open:
            self._poll.register(pipe, select.POLLOUT if pipe == self._stdin else select.POLLIN)
        os.set_blocking(self._stdin, False)
        if sys.platform == "linux":
            for pipe in self._stdin, self._stdout:
                with suppress(OSError):  # past the user's quota of pipe memory, the default size has to do
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def readinto(self, buffer: memoryview) -> int:
        timeout, count = self._command.timeout, 0
        while self._open and not count:
            self._end_if_inherited()
            if not (events := self._poll.poll(None if timeout is None else min(timeout * 1000, 2**31 - 1))):
                raise self._timed_out()
            for pipe, _ in events:
                if pipe == self._stdin:
                    still_open = self._feed()
                    self._end_if_inherited()
                elif pipe == self._stdout:
                    still_open = bool(count := os.readv(pipe, [buffer]))
                else:
                    self._log.add(block := os.read(pipe, _LONGEST_STDERR_LINE))
                    still_open = bool(block)
                if not still_open:
                    self._poll.unregister(pipe)
                    self._open.pop(pipe).close()
        if not count:
            self._judge()
        return count

    def _end_if_inherited(self) -> None:
        if os.getpid() != self._maker:
            _forks.end_if_stray()

    def _feed(self) -> bool:
        """Returns whether there may be more to write."""
        if not self._unsent and not self._take_block():
            return False
        try:
            with sigpipe_blocked():
                self._unsent = self._unsent[os.write(self._stdin, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            # A small input may be in the pipe before the command quits, so only a larger one counts as refused.
            while self._command.must_read and self._offered <= PIPE_BYTES and self._take_block():
                pass
            self._refused = self._offered > PIPE_BYTES
            return False
        return True

    def _take_block(self) -> bool:
        self._unsent = memoryview(next(self._blocks, b""))
        self._offered += len(self._unsent)
        return bool(self._unsent)

    def _judge(self) -> None:
        try:
            status = self._process.wait(self._command.timeout)
        except subprocess.TimeoutExpired:
            raise self._timed_out() from None
        how = (
            f"exited with status {status}"
            if status >= 0
            else f"was killed by signal {-status} ({signal.strsignal(-status)})"
        )
        if status in KILLED or (status and self._command.check):
            raise self._log.failure(how, status)
        if self._refused and self._command.must_read:
            raise self._log.failure(f"{how} before it had read all its input (broken pipe)", status)

    def _timed_out(self) -> CommandFailed:
        return self._log.failure(f"timed out after {self._command.timeout:g} s without reading, writing or reporting")


@contextmanager
def _process_group() -> Iterator[int]:
    """A new process group, killed on leaving, or when this process dies in any way.

    Its leader is a shell that waits for the end of a pipe which only we hold open, then kills the group.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as leader:
        assert leader.stdin
        _forks.keep_private(leader.stdin)
        maker = os.getpid()
        try:
            yield leader.pid
        finally:
            with suppress(ProcessLookupError, PermissionError):
                if os.getpid() == maker:
                    os.killpg(leader.pid, signal.SIGKILL)


class _Log:
    """A command's stderr: reporter lines are obeyed, and the end of the rest is kept."""

    def __init__(self, command: Command, report: Report) -> None:
        self._command, self._report = command, report
        self._unfinished = self._tail = b""

    def add(self, block: bytes) -> None:
        """An empty block is the end."""
        lines = (self._unfinished + block).splitlines(keepends=True)
        unfinished = block and not lines[-1].endswith((b"\n", b"\r")) and len(lines[-1]) < _LONGEST_STDERR_LINE
        self._unfinished = lines.pop() if unfinished else b""
        prefix = self._command.reporter
        text = b"".join(
            line
            for line in lines
            if prefix is None or not line.startswith(prefix) or not obey_reporter(line[len(prefix) :], self._report)
        )
        self._tail = (self._tail + text)[-_TAIL_BYTES:]
        if text and self._command.echo:
            with suppress(OSError), open(2, "wb", closefd=False) as stderr:
                stderr.write(text)

    def failure(self, what: str, status: int | None = None) -> CommandFailed:
        message = f"{self._command} {what}{_hint(self._command)}"
        if lines := (self._tail + self._unfinished)[-_TAIL_BYTES:].decode(errors="replace").splitlines():
            message += ". The end of its stderr:\n" + "\n".join(f"    {line}" for line in lines)
        return CommandFailed(message, status)


_COUNTER = re.compile(r"counter:\s*([^,]*),([^,]*),([-+]?[0-9]{1,19})")


def obey_reporter(line: bytes, report: Report) -> bool:
    """Acts on `counter:GROUP,NAME,AMOUNT` or `status:TEXT`. Anything else gets a warning, and False."""
    text = line.decode(errors="replace").rstrip()
    if text.startswith("status:"):
        report.status = text.removeprefix("status:").strip()
    elif match := _COUNTER.fullmatch(text):
        report.user_counters[match[1], match[2]] += int(match[3])
    else:
        if not any(note.get("topic") == "reporter" for note in report.notes):
            expected = "expected counter:GROUP,NAME,AMOUNT or status:TEXT"
            report.note("warning", topic="reporter", text=f"ignored the reporter line {text[:200]!r}: {expected}")
        return False
    return True
