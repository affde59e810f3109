import gzip
import random

import pytest
from support import ROOT, thresher
from support.hadoop import java
from support.storage import make_files, read_folder

PIECES = [
    *(
        text.encode()
        for text in ["a", "B", "word", "é", "語", "😀", "\uffff", "\ufeff", "\u00a0", "\u2028", "\x0b\x1c"]
    ),
    *(b" ", b" ", b" ", b"\t", b"\f", b"\n", b"\r", b"\r\n", b"\0"),
    *(b"\xff", b"\xc3", b"\xe6\x97", b"\xed\xa0\x80", b"\xf0\x9f\x98", b"\xf4\x90\x80\x80", b"\xc0\x80"),
]


@pytest.mark.oracle
def test_wordcount_writes_the_bytes_of_hadoops_word_count(tmp_path):
    rng = random.Random(0)
    one, two = (b"".join(rng.choices(PIECES, k=60_000)) for _ in range(2))
    make_files(tmp_path / "in", {"one": b"\xef\xbb\xbf" + one, "two.gz": gzip.compress(two), "empty": "", "_log": "x"})
    java(ROOT / "benchmarks/peers/WordCount.java", "in", "theirs", 3, cwd=tmp_path)
    thresher("wordcount", "-m", 5, "-r", 3, "in", "ours", cwd=tmp_path, check=True)
    theirs = {name: data for name, data in read_folder(tmp_path / "theirs").items() if not name.endswith(".crc")}
    assert len(theirs) == 4
    assert read_folder(tmp_path / "ours") == theirs
