"""Lines that outgrow a buffer: they are measured before they are held."""

import io
import random
import subprocess
import sys

import pytest
from support import cases

from thresher._core.lines import Splitter
from thresher._settings import Settings
from thresher._storage import batching
from thresher.errors import InputError

RULES = [{}, {"delimiter": b"\n"}, {"delimiter": b"aba"}, {"separator": b","}, {"separator": b", "}]
PIECES = [b"\n", b"\r", b"\r\n", b"a", b"ab", b",", b'"', b" ", b"   ", b"x" * 9, b"x" * 40]


def cut(data, limit, **rules):
    """The lines, and the error that ends them."""
    splitter, lines = Splitter(limit=limit, **rules), []
    settings = Settings({"thresher.maxLineBytes": str(limit)})
    try:
        for batch in batching.line_batches(splitter, io.BytesIO(data).readinto, settings, "f"):
            lines += zip(splitter.offsets(batch), batch, strict=True)
    except InputError as error:
        lines.append(str(error))
    return lines


@pytest.mark.parametrize("seed", range(cases(2, 50)))
def test_measuring_a_line_changes_nothing(monkeypatch, seed):
    monkeypatch.setattr(batching, "_LONG_LINE_BYTES", 24)
    rng = random.Random(seed)
    for _ in range(1000):
        data = b"".join(rng.choices(PIECES, k=rng.randrange(60)))
        rules, limit = rng.choice(RULES), rng.choice([1 << 20, rng.randrange(30, 130)])
        with monkeypatch.context() as plain:
            plain.setattr(batching, "_LONG_LINE_BYTES", 1 << 30)
            expected = cut(data, limit, **rules)
        assert cut(data, limit, block=rng.choice([1, 2, 5, 8]), **rules) == expected, (data, rules, limit)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak size from /proc")
def test_a_line_is_refused_without_being_held(tmp_path):
    with open(tmp_path / "f", "wb") as file:
        file.truncate(101 << 20)
    program = """if True:
        from thresher._settings import Settings
        from thresher._storage import cut_lines
        try:
            list(cut_lines(open("f", "rb").readinto, Settings({"thresher.maxLineBytes": "100m"}), "f"))
        except Exception as error:
            print(error, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    said = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "the line at byte 0 of f is longer" in said
    assert int(said.split()[-1]) < 90 << 10
