"""Running records through an external command.

One loop polls the command's three pipes, so there are no threads, and no amount of output can deadlock it.
"""

import fcntl
import os
import re
import select
import shlex
import signal
import subprocess
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from thresher._core import Column, hadoop
from thresher._plan.runtime import Runtime
from thresher._records.report import Report

# The largest pipe that Linux allows anyone by default. Large pipes mean few switches between the two processes.
PIPE_BYTES = 1 << 20
_READ_BYTES = 256 << 10
_TAIL_BYTES = 2000
_LONGEST_STDERR_LINE = 64 << 10


class Command(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str] | None = None  # the whole environment; None is the worker's own
    cwd: str | None = None
    role: str = "command"  # what messages call it
    timeout: float | None = None  # seconds that it may go without reading or writing anything
    check: bool = True  # whether a non-zero exit status is a failure
    must_read: bool = False  # whether it is a failure to quit early on more input than the pipe holds
    reporter: bytes | None = None  # the prefix of the stderr lines that set counters and the status
    echo: bool = True  # whether its other stderr lines are copied to ours


class CommandFailed(Exception):
    """A command could not start, or ended badly. The message holds the end of its stderr."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # negative for a signal; None if the command did not end by itself


def pipe_lines(command: Command, lines: Iterable[Column], runtime: Runtime, *, cr: bool = False) -> Iterator[Column]:
    """The command's output lines, as bytes, given str or bytes lines. With `cr`, CR and CRLF end a line too."""
    blocks = (hadoop.join_lines([column], b"") for column in lines)
    return cut_lines(pipe_bytes(command, blocks, runtime.report), runtime, cr=cr)


def cut_lines(blocks: Iterable[bytes], runtime: Runtime, *, cr: bool) -> Iterator[Column]:
    rest = b""
    for block in blocks:
        whole, end, rest = (rest + block).rpartition(b"\n")
        if end:
            yield Column((whole + end).splitlines() if cr else whole.split(b"\n"))
    if rest:
        yield Column(rest.splitlines() if cr else [rest])


def pipe_bytes(command: Command, blocks: Iterable[bytes], report: Report) -> Iterator[bytes]:
    """What the command writes, given `blocks` to read. Closing the iterator kills it and all that it started."""
    log = _Log(command, report)
    with _process_group() as group, ExitStack() as stack:
        try:
            process = subprocess.Popen(
                command.argv,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=command.env,
                cwd=command.cwd,
                process_group=group,
            )
        except OSError as error:
            raise log.failure(f"could not be started: {error.strerror}") from None
        stack.enter_context(process)
        stack.callback(process.kill)
        try:
            gave_up = yield from _exchange(process, iter(blocks), log, command.timeout)
            status = process.wait(command.timeout)
        except subprocess.TimeoutExpired:
            raise log.failure(f"was killed after {command.timeout:g} s without reading, writing or reporting") from None
    if status and command.check:
        how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise log.failure(how if status > 0 else f"{how} ({signal.strsignal(-status)})", status)
    if gave_up and command.must_read:
        raise log.failure(f"exited with status {status} before it had read all its input (broken pipe)", status)


def _exchange(
    process: "subprocess.Popen[bytes]", blocks: Iterator[bytes], log: "_Log", timeout: float | None
) -> Generator[bytes, None, bool]:
    """Moves bytes until all three pipes are closed. Returns whether more than a pipe's worth was refused."""
    assert process.stdin and process.stdout and process.stderr
    stdin, stdout, stderr = open_pipes = [pipe.fileno() for pipe in (process.stdin, process.stdout, process.stderr)]
    poll = select.poll()
    for pipe in open_pipes:
        poll.register(pipe, select.POLLOUT if pipe == stdin else select.POLLIN)
    os.set_blocking(stdin, False)
    if sys.platform == "linux":
        for pipe in stdin, stdout:
            with suppress(OSError):  # past the user's quota of pipe memory, the default size has to do
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def finish(pipe: int) -> None:
        poll.unregister(pipe)
        open_pipes.remove(pipe)

    unsent, offered, gave_up = memoryview(b""), 0, False
    while open_pipes:
        if not (events := poll.poll(None if timeout is None else min(timeout * 1000, 2**31 - 1))):
            raise subprocess.TimeoutExpired(process.args, timeout or 0)
        for pipe, _ in events:
            if pipe != stdin:
                if not (block := os.read(pipe, _READ_BYTES)):
                    finish(pipe)
                if pipe == stderr:
                    log.add(block)
                elif block:
                    yield block
                continue
            if not unsent:
                unsent = memoryview(next(filter(None, blocks), b""))
                offered += len(unsent)
            try:
                if unsent:
                    unsent = unsent[os.write(stdin, unsent) :]
                    continue
            except BlockingIOError:
                continue
            except BrokenPipeError:
                # The verdict depends on the size of the input alone, not on how soon the command quit.
                while offered <= PIPE_BYTES and (block := next(filter(None, blocks), b"")):
                    offered += len(block)
                gave_up = offered > PIPE_BYTES
            finish(stdin)
            process.stdin.close()
    return gave_up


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
        try:
            yield leader.pid
        finally:
            with suppress(ProcessLookupError, PermissionError):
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
        message = f"the {self._command.role} `{shlex.join(self._command.argv)}` {what}"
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
