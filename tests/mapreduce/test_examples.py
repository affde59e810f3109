import subprocess
import sys

import pytest
from support import ROOT, thresher
from support.hadoop import parts

EXAMPLES = ROOT / "examples" / "mapreduce"
BASKETS = "ketchup,mustard,relish\nketchup,buns\n"
PAIRS = "buns\tketchup\t1\nketchup\tmustard\t1\nketchup\trelish\t1\nmustard\trelish\t1\n"


def run(name, *arguments, given=""):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, input=given, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("command", "given", "expected"),
    [
        ("word_count.py", "to be or\nnot to be\n", "be\t2\nnot\t1\nor\t1\nto\t2\n"),
        (
            "projection.py --column 3 --column 1",
            '\ufeffann,1,"a,b"\r\n\r\nbo,2,c\r\nann,3,"a,b"\r\n',
            '"a,b",ann\nc,bo\n',
        ),
        (
            "inverted_index.py",
            "url2\tjaguar fast teeth tail\nurl1\tjaguar fast v8\n",
            "fast\turl1,url2\njaguar\turl1,url2\ntail\turl2\nteeth\turl2\nv8\turl1\n",
        ),
        ("pairs.py", BASKETS, PAIRS),
        ("stripes.py", BASKETS, PAIRS),
        ("stripes.py", BASKETS * 3, PAIRS.replace("1", "3")),
    ],
)
def test_each_example(command, given, expected):
    done = run(*command.split(), "-", "-", given=given)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


def test_a_job_runs_under_submit_with_its_own_options(tmp_path):
    (tmp_path / "in").write_text("a b\nb c\n")
    done = thresher(
        "submit", "--memory", "64m", EXAMPLES / "word_count.py", "in", "--reducers", "2", "out", cwd=tmp_path
    )
    assert parts(tmp_path / "out") == ["a\t1\nc\t1\n", "b\t2\n"]
    assert "Combine output records=3" in done.stderr


def test_a_mistake_is_one_line(tmp_path):
    done = run("word_count.py", tmp_path / "absent", "-")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert run("word_count.py").returncode == 2
