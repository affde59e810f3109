import itertools
import os
import signal
import subprocess
import sys

import pytest
from support import wait_for
from support.hadoop import gone

from thresher._plan.pipes import PIPE_BYTES, Command, CommandFailed, pipe_bytes
from thresher._records.report import Report


def run(script, blocks=(), report=None, **options):
    return b"".join(pipe_bytes(Command(["sh", "-c", script], **options), blocks, report or Report()))


def test_full_pipes_in_all_directions_do_not_deadlock():
    data = os.urandom(3 * PIPE_BYTES)
    script = "head -c 3000000 /dev/zero >&2; head -c 3000000 /dev/zero; cat"
    assert run(script, [b"", data, b"", data], echo=False) == bytes(3_000_000) + data + data


def test_a_command_may_close_its_output_and_go_on_reading(tmp_path):
    assert run(f"exec >&- 2>&-; cat > {tmp_path}/copy", [bytes(PIPE_BYTES)] * 3) == b""
    assert (tmp_path / "copy").stat().st_size == 3 * PIPE_BYTES


def test_quitting_early_is_a_failure_only_if_asked_and_on_a_large_input():
    assert run("head -n 1", itertools.repeat(b"y\n" * 1000)) == b"y\n"
    assert run("true", [b"y\n"] * 1000, must_read=True) == b""
    with pytest.raises(CommandFailed, match="before it had read all its input"):
        run("head -n 1", itertools.repeat(b"y\n" * 1000), must_read=True)


def test_a_failure_has_the_status_and_only_the_end_of_stderr():
    with pytest.raises(CommandFailed, match="exited with status 3") as caught:
        run("seq 100000 >&2; printf 'last words' >&2; exit 3", echo=False)
    assert caught.value.status == 3
    assert str(caught.value).endswith("    100000\n    last words")
    assert len(str(caught.value)) < 5000
    with pytest.raises(CommandFailed, match="killed by signal 11"):
        run("kill -SEGV $$")


@pytest.mark.parametrize("script", ["kill -KILL $$", "sh -c 'kill -KILL $$'; exit $?"])
def test_being_killed_is_a_failure_even_when_statuses_are_ignored(script):
    assert run("echo kept; exit 3", check=False) == b"kept\n"
    with pytest.raises(CommandFailed):
        run(script, check=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"#!/bin/sh\r\ncat\r\n", "Windows line endings"),
        (b"#!/usr/bin/env sh\r\ncat\r\n", "Windows line endings"),
        (b"\xef\xbb\xbf#!/usr/bin/env python3\nprint(1)\n", "byte order mark"),
        (b"#!/absent/python\n", "interpreter on its #! line"),
    ],
)
def test_what_keeps_a_script_from_running_is_named(tmp_path, text, cause):
    (script := tmp_path / "script").write_bytes(text)
    script.chmod(0o700)
    with pytest.raises(CommandFailed, match=cause):
        list(pipe_bytes(Command([str(script)]), [], Report()))


def test_a_python_script_with_no_interpreter_line_is_told_so(tmp_path):
    (script := tmp_path / "map.py").write_text("print(1)\n")
    script.chmod(0o700)
    with pytest.raises(CommandFailed, match="it has no #! line"):
        list(pipe_bytes(Command([str(script)]), [], Report()))


def test_reporter_lines_are_obeyed_and_others_passed_on(capfd):
    report = Report()
    lines = r"r:counter:g,n,5\nplain\nr:counter:g,n,-2 \r\nr:counter:g,n, 1\nr:status: half way\nr:counter:g,"
    run(f"printf '{lines}' >&2; sleep 0.05; printf m,1 >&2", report=report, reporter=b"r:")
    assert report.user_counters == {("g", "n"): 3, ("g", "m"): 1}
    assert report.status == "half way"
    assert [note["topic"] for note in report.notes] == ["reporter"]
    assert capfd.readouterr().err == "plain\nr:counter:g,n, 1\n"


@pytest.mark.parametrize("script", ["sleep 60", "exec >&- 2>&-; sleep 60"])
def test_silence_times_out(script):
    with pytest.raises(CommandFailed, match=r"timed out after 0\.2 s"):
        run(script, timeout=0.2)


def test_stderr_counts_as_progress():
    assert run("for i in $(seq 15); do echo . >&2; sleep 0.1; done; echo done", timeout=1) == b"done\n"


def test_abandoning_the_output_kills_all_that_the_command_started():
    output = pipe_bytes(Command(["sh", "-c", "sleep 60 & echo $!; wait"]), [], Report())
    grandchild = int(next(output))
    output.close()
    wait_for(lambda: gone(grandchild))


def test_commands_die_with_a_process_that_is_killed_outright():
    program = """
from thresher._plan.pipes import Command, Report, pipe_bytes
for block in pipe_bytes(Command(["sh", "-c", "trap '' TERM HUP; sleep 60 & echo $!; wait"]), [], Report()):
    print(int(block), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as task:
        grandchild = int(task.stdout.readline())
        assert not gone(grandchild)
        task.send_signal(signal.SIGKILL)
    wait_for(lambda: gone(grandchild))
