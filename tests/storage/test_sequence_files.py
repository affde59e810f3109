"""SequenceFiles, and Snappy and LZ4 in Hadoop's blocks."""

import io
import random
from itertools import pairwise

import pytest
from support.storage import DEFAULTS, make_files, read, runtime_for

from thresher._formats.files import file_source
from thresher._formats.hadoop import sequence, writables
from thresher._formats.text import text_source
from thresher._storage import SPARK, output_codec, splits
from thresher.errors import InputError, UsageError

PAIRS = [(number**5 - 200, "é" * (number % 70)) for number in range(60)]
LAYOUTS = [(None, False), ("gzip", False), ("deflate", True), ("snappy", True), ("lz4", False), ("zstd", True)]


def written(pairs, codec=None, in_blocks=False):
    classes = map(writables.named, ["VLongWritable", "Text"])
    layout = sequence.Layout(*classes, codec and output_codec(codec), in_blocks)
    sequence.write_sequence(layout, iter([pairs]), file := io.BytesIO(), runtime_for())
    return file.getvalue()


def source(path, starts=(0,)):
    def cut(files):
        return splits.cut_file(files[0], starts, DEFAULTS)

    return file_source(path, DEFAULTS, sequence.SequenceReader(), cut, SPARK, "read")


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name in "_MARKER_INTERVAL", "_BLOCK_BYTES":
        monkeypatch.setattr(sequence, name, 300)
    monkeypatch.setattr(sequence, "BATCH_BYTES", 50)


@pytest.mark.parametrize(("codec", "in_blocks"), LAYOUTS)
def test_the_records_are_the_same_wherever_a_file_is_split(tmp_path, codec, in_blocks):
    data = written(PAIRS, codec, in_blocks)
    path = make_files(tmp_path, {"f": data}) / "f"
    for step in 3, 97, len(data):
        assert read(source(path, range(0, len(data), step))) == PAIRS
    path.write_bytes(written([], codec, in_blocks))
    assert read(source(path, [0, 50])) == []


@pytest.mark.parametrize(("codec", "in_blocks"), LAYOUTS[::3])
def test_a_file_that_is_cut_short_or_damaged_is_named(tmp_path, codec, in_blocks):
    data, path = written(PAIRS[:3], codec, in_blocks), tmp_path / "f"
    whole = []
    for size in range(1, len(data)):
        path.write_bytes(data[:size])
        try:
            whole.append(read(source(path)))
        except InputError as error:
            assert str(path) in str(error)
    # The format has no mark for its end, so a cut between records or blocks cannot be told.
    assert whole == ([[]] if in_blocks else [[], PAIRS[:1], PAIRS[:2]])
    path.write_bytes(data + bytes(16))
    with pytest.raises(InputError, match="damaged"):
        read(source(path))


def test_what_has_no_standard_writable_is_refused(tmp_path):
    with pytest.raises(UsageError, match="'x' does not fit VLongWritable"):
        written([("x", "y")])
    make_files(tmp_path, {"f": written(PAIRS).replace(b"io.Text", b"io.Mine")})
    with pytest.raises(InputError, match=r"f: the Java class org\.apache\.hadoop\.io\.Mine is not supported"):
        read(source(tmp_path))


@pytest.mark.parametrize("name", ["snappy", "lz4"])
def test_text_in_hadoops_blocks(tmp_path, name):
    def pack(data):
        compressor, cuts = output_codec(name).compressor(), [0, 1, len(data) // 2, len(data)]
        return b"".join(compressor.compress(data[start:stop]) for start, stop in pairwise(cuts)) + compressor.flush()

    lines = [random.Random(number).randbytes(900).hex() for number in range(300)]
    path, member = tmp_path / f"f.{name}", pack(b"a\nb\n")
    path.write_bytes(pack("\n".join(lines).encode() + b"\n") + pack(b"") + member)
    assert read(text_source(path, DEFAULTS)) == [*lines, "a", "b"]
    for data in b"plain text", b"\x04\x22\x4d\x18 a frame", member + bytes(len(member)), member + member[:-1]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"{path} (is damaged|is cut short|has the {name} tool's)"):
            read(text_source(path, DEFAULTS))
