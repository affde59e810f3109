"""`thresher wordcount` writes the parts of Hadoop's classic word count, byte for byte."""

import gzip
import random

import pytest
from support import ROOT, cases, hadoop, thresher

pytestmark = pytest.mark.oracle

BOM = b"\xef\xbb\xbf"
PIECES = [
    *(b" ", b"\t", b"\r", b"\n", b"\r\n", b"\f"),
    *(b"\v", b"\0", b"\x1c", *(space.encode() for space in "\x85\xa0\u2028\u3000")),  # none of these cuts a word
    *(word.encode() for word in ("a", "the", "The", "écu", "日本", "\uffee", "\U0001f600", "\ufffd")),
    *(BOM, b"\xff", b"\x80", b"\xc3", b"\xe2\x82", b"\xf0\x9f\x98", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"),
]


@pytest.mark.parametrize("reducers", cases([3], [1, 3, 16]))
def test_odd_text(reducers, tmp_path):
    rng = random.Random(reducers)
    first, second, third = (b"".join(rng.choices(PIECES, k=30_000)) for _ in range(3))
    files = {
        "a": BOM + BOM + first,
        "b": second + b"\r",
        "c.gz": gzip.compress(BOM + third),
        "d": b"",
        "e": BOM,
        "_f": b"x",
    }
    (source := tmp_path / "in").mkdir()
    for name, data in files.items():
        (source / name).write_bytes(data)

    hadoop.java(ROOT / "benchmarks" / "peers" / "WordCount.java", source, tmp_path / "theirs", reducers, cwd=tmp_path)
    done = thresher("wordcount", "-m", 7, "-r", reducers, source, tmp_path / "ours")
    assert done.returncode == 0, done.stderr
    ours, theirs = (
        {path.name: path.read_bytes().split(b"\n") for path in (tmp_path / name).glob("[!.]*")}
        for name in ("ours", "theirs")
    )
    assert len(theirs) == reducers + 1
    assert ours == theirs
