import subprocess
import sys

import pytest
from support import thresher

SAMPLES = {
    "wordcount --top 1 -m 2": ("b a b\n", "b\t2\n"),
    "letters": ("The status is not quo\n", "17\n"),
    "grep -ic a": ("A\nb\n", "1\n"),
    "project --columns 2,a": ("a,b\n1,2\n", "b,a\n2,1\n"),
    "index": ("url1\tv8\n", "v8\turl1\n"),
    "cooccur --method stripes -d space": ("b,c a\n", "a\tb,c\t1\n"),
    "sort -k 2 -nr -t tab": ("a\t9\nb\t10\n", "b\t10\na\t9\n"),
    "join --how outer -": ("k,v\n", "k,v,v\n"),
}


@pytest.mark.parametrize("command", SAMPLES)
def test_from_standard_input_to_standard_output(command, tmp_path):
    text, expected = SAMPLES[command]
    done = thresher(*command.split(), "-", "-", "--conf", f"spark.local.dir={tmp_path}", input=text)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr
    assert "output records" in done.stderr
    assert not list(tmp_path.iterdir())
    assert f"thresher {command.split()[0]} " in thresher(command.split()[0], "--help").stdout.partition("example:")[2]


def test_pipes_are_inputs_too():
    script = '"$0" -m thresher join -q <(echo k,a) <(echo k,b) -'
    assert subprocess.run(["bash", "-c", script, sys.executable], capture_output=True).stdout == b"k,a,b\n"


def test_a_join_that_matches_nothing_says_how_keys_are_compared(tmp_path):
    (tmp_path / "right").write_text("1.0,b\n")
    done = thresher("join", "-q", "-", tmp_path / "right", "-", input="1,a\n")
    assert (done.returncode, done.stdout) == (0, "") and "compared as text" in done.stderr


def test_a_reader_that_stops_early_gets_no_traceback(tmp_path):
    (tmp_path / "in").write_text("line\n" * 100_000)
    script = '"$0" -m thresher grep l in - | head -n 1'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr) == (b"line\n", b"")


def test_standard_output_has_one_header_for_several_inputs(tmp_path):
    for name in "12":
        (tmp_path / name).write_text(f"a,b\n{name},x\n")
    done = thresher("project", "-q", tmp_path / "1", "-c", "a", tmp_path / "2", "-")
    assert (done.stdout, done.stderr) == ("a\n1\n2\n", "")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("wordcount missing out", 1, "missing does not exist"),
        ("wordcount -r 0 - out", 2, "reduces must be 1 or more"),
        ("wordcount --top x - out", 2, "--top"),
        ("wordcount - .", 1, "exists"),
        ("sort -k 1 -d ab - out", 2, "one character"),
        ("project - out", 2, "--columns"),
    ],
)
def test_a_mistake_gets_one_line(command, status, message, tmp_path):
    done = thresher(*command.split(), cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert done.returncode == status and message in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())
