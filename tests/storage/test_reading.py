import bz2
import gzip
import io
import lzma
import random
import re
import zlib
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.storage import DEFAULTS, make_files, partitions, read, runtime_for

from thresher._formats.binary import fixed_length_records, whole_files
from thresher._formats.text import equal_shares, every_n_lines, packed, text_source
from thresher._settings import Settings
from thresher._storage import HADOOP, MRJOB, SPARK, cut_lines, open_input, output_codec, splits
from thresher.errors import InputError

BOM = b"\xef\xbb\xbf"


def zstd(data):
    compressor = output_codec("zstd").compressor()
    return compressor.compress(data) + compressor.flush()


PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstd, ".deflate": zlib.compress}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reading")


def cut_every(size):
    return lambda found: [s for file in found for s in splits.cut_file(file, range(0, file.size, size), DEFAULTS)]


@given(
    st.lists(st.sampled_from([b"\n", b"\r", b"\r\n", b"a", b"ab", BOM, "é".encode(), b"\xff"]), max_size=25).map(
        b"".join
    ),
    st.sampled_from([None, b"\n", b"\r\n", b"\n\n", b"aba", b"aaa"]),
)
def test_records_are_the_same_at_every_split_size(folder, data, delimiter):
    path = make_files(folder, {"f": data}) / "f"
    lines = re.split(re.escape(delimiter) if delimiter else rb"\r\n|\r|\n", data.removeprefix(BOM))
    lines = [line.decode(errors="replace") for line in (lines if lines[-1] else lines[:-1])]
    whole = read(text_source(path, DEFAULTS, delimiter=delimiter, offsets=True))
    assert [line for _, line in whole] == lines
    for size in range(1, len(data) + 1):
        runtime = runtime_for()
        assert (
            read(text_source(path, DEFAULTS, delimiter=delimiter, offsets=True, cut=cut_every(size)), runtime) == whole
        )
        assert runtime.report.counters["input_bytes"] == len(data)
        assert runtime.report.counters["input_records"] == len(lines)


@pytest.mark.parametrize("delimiter", [None, b"\n\n"])
def test_splits_agree_when_lines_and_runs_of_delimiters_span_buffers(tmp_path, delimiter):
    rng = random.Random(1)
    pieces = [b"x" * 700_000, b"\n" * 5001, b"y" * 99 + b"\r\n", b"z\n\n"]
    path = make_files(tmp_path, {"f": b"".join(rng.choices(pieces, [1, 20, 400, 50], k=2000))}) / "f"
    whole = read(text_source(path, DEFAULTS, delimiter=delimiter))
    assert max(map(len, whole)) >= 700_000
    for size in (30_011, 262_144):
        assert read(text_source(path, DEFAULTS, delimiter=delimiter, cut=cut_every(size))) == whole


def test_split_rules_follow_the_dialect(tmp_path):
    make_files(tmp_path, {"a": "1\n2\n", "b": "", "c": "3\n4\n5\n6\n7\n8\n", "d.gz": gzip.compress(b"9\n" * 99)})
    spark = text_source(f"{tmp_path}/[abc]", DEFAULTS, min_partitions=2)
    assert partitions(spark) == [["1", "2"], ["3", "4", "5", "6", "7"], ["8"]]
    hadoop = text_source(f"{tmp_path}/[abc]", DEFAULTS, min_partitions=2, dialect=HADOOP)
    assert partitions(hadoop) == [["3", "4", "5", "6", "7"], ["1", "2"], ["8"], []]
    assert text_source(tmp_path / "d.gz", DEFAULTS, min_partitions=9).num_partitions == 1
    assert partitions(text_source(tmp_path, DEFAULTS, cut=packed(DEFAULTS, 1))) == [["9"] * 99 + list("34567812")]


@pytest.mark.parametrize("count", [1, 2, 3, 7, 500])
def test_equal_shares_keep_every_line_in_order(tmp_path, count):
    lines = [f"{number:03}" for number in range(90)]
    texts = ["".join(f"{line}\n" for line in lines[start:stop]) for start, stop in pairwise([0, 1, 1, 50, 53, 90])]
    make_files(tmp_path, {"0": texts[0], "1": texts[1], "2": texts[2], "3.gz": gzip.compress(texts[3].encode())})
    make_files(tmp_path, {"4": texts[4]})
    found = partitions(text_source(tmp_path, DEFAULTS, cut=equal_shares(DEFAULTS, count)))
    assert [line for part in found for line in part] == lines
    assert len(found) <= count and max(map(len, found)) <= 90 / count + 8


def test_line_rules_follow_the_dialect(tmp_path):
    path = make_files(tmp_path, {"f": BOM + b"a\r\nb\rcaf\xe9\n"}) / "f"
    assert read(text_source(path, DEFAULTS, binary=True)) == [b"a", b"b", "caf�".encode()]
    assert read(text_source(path, DEFAULTS, binary=True, dialect=HADOOP)) == [b"a", b"b", b"caf\xe9"]
    assert read(text_source(path, DEFAULTS, binary=True, dialect=MRJOB)) == [BOM + b"a\r", b"b\rcaf\xe9"]
    assert read(text_source(path, DEFAULTS, dialect=MRJOB)) == ["\ufeffa\r", "b\rcafé"]


@pytest.mark.parametrize(("count", "sizes"), [(1, [1] * 5), (2, [2, 2, 1]), (9, [5])])
def test_a_split_for_every_n_lines(tmp_path, count, sizes):
    path = make_files(tmp_path, {"f": "\nb\r\n\nd\ne"}) / "f"
    found = partitions(text_source(path, DEFAULTS, offsets=True, cut=every_n_lines(DEFAULTS, count, HADOOP)))
    assert list(map(len, found)) == sizes
    assert [row for part in found for row in part] == [(0, ""), (1, "b"), (4, ""), (5, "d"), (7, "e")]


@pytest.mark.parametrize("suffix", PACKERS)
def test_archives_are_read_to_their_last_member(tmp_path, suffix):
    pack, text = PACKERS[suffix], b"line\n" * 150_000
    path = tmp_path / f"F{suffix.upper()}"
    path.write_bytes(pack(BOM + text + b"cut ") + pack(b"") + pack(b"here\n") + bytes(8))
    assert read(text_source(path, DEFAULTS, min_partitions=1)) == ["line"] * 150_000 + ["cut here"]
    with open_input(path, DEFAULTS) as stream:
        assert stream.read() == BOM + text + b"cut here\n"


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_cut_or_damaged_archive_is_an_error_that_names_it(tmp_path, suffix):
    path, member = tmp_path / f"f{suffix}", PACKERS[suffix](b"one\ntwo\n")
    for data in [
        b"plain text, not an archive",
        member + b"garbage after it",
        *(member + member[:n] for n in range(1, len(member))),
    ]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"{path} is (cut short|damaged)"):
            read(text_source(path, DEFAULTS))


@pytest.mark.parametrize(("suffix", "pack"), [(".dz", gzip.compress), (".bzip2", bz2.compress), (".zstd", zstd)])
def test_other_spellings_of_a_suffix(tmp_path, suffix, pack):
    assert read(text_source(make_files(tmp_path, {f"f{suffix}": pack(b"a\nb")}), DEFAULTS)) == ["a", "b"]


def test_unsupported_compression_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"f\.lzo: its compression is not supported"):
        read(text_source(make_files(tmp_path, {"f.lzo": "x"}), DEFAULTS))


def test_a_large_archive_is_noted_as_unsplittable(tmp_path):
    runtime, data = runtime_for(), gzip.compress(b"line\n" * 300_000, 0)
    read(text_source(make_files(tmp_path, {"f.gz": data}), DEFAULTS), runtime)
    assert runtime.report.notes == [{"kind": "unsplittable", "path": f"{tmp_path}/f.gz", "size": len(data)}]


def test_invalid_bytes_give_one_warning_that_names_the_file_and_the_option(tmp_path):
    runtime = runtime_for()
    lines = read(text_source(make_files(tmp_path, {"good": "�\n", "old": b"caf\xe9\n" * 99_999}), DEFAULTS), runtime)
    assert lines == ["�"] + ["caf�"] * 99_999
    [note] = runtime.report.notes
    assert f"{tmp_path}/old" in note["text"]
    assert "--encoding" in note["text"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [("é".encode("utf-16"), "--encoding utf-16"), ("é".encode("utf-32"), "utf-32"), (gzip.compress(b"a"), ".gz")],
    ids=["utf-16", "utf-32", "gzip"],  # gzip's bytes hold the time, and every test process must collect the same ids
)
def test_the_warning_names_the_cause_if_the_first_bytes_tell(tmp_path, data, cause):
    read(text_source(make_files(tmp_path, {"f": data}), DEFAULTS), runtime := runtime_for())
    assert cause in runtime.report.notes[0]["text"]


@pytest.mark.parametrize(
    "encoding", ["utf-16", "utf-16-be", "utf-32", "utf-8-sig", "cp1251", "shift_jis", "iso2022_jp"]
)
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_other_encodings(tmp_path, encoding, suffix):
    lines, settings = [f"строка {number}" for number in range(12_000)], Settings({"thresher.encoding": encoding})
    data = "\r\n".join(lines).encode(encoding)
    make_files(tmp_path, {f"f{suffix}": gzip.compress(data, 1) if suffix else data})
    runtime = runtime_for(settings)
    assert read(text_source(tmp_path, settings, min_partitions=7), runtime) == lines
    assert read(text_source(tmp_path, settings, binary=True, dialect=HADOOP), runtime) == list(map(str.encode, lines))
    assert read(whole_files(tmp_path, settings), runtime)[0][1] == "\r\n".join(lines)
    assert not runtime.report.notes


def test_utf16_without_a_bom_says_so(tmp_path):
    settings = Settings({"thresher.encoding": "utf-16"})
    with pytest.raises(InputError, match=r"--encoding utf-16: .*BOM"):
        read(text_source(make_files(tmp_path, {"f": "ab".encode("utf-16-le")}), settings), runtime_for(settings))


def test_a_line_over_the_limit_is_an_error_that_names_the_setting(tmp_path):
    settings = Settings({"thresher.maxLineBytes": "10"})
    make_files(tmp_path, {"fits": "x" * 10 + "\r\n", "long": "ok\n" + "x" * 11})
    assert read(text_source(tmp_path / "fits", settings), runtime_for(settings)) == ["x" * 10]
    with pytest.raises(InputError, match=r"byte 3 of .*long is longer than 10 bytes; raise thresher\.maxLineBytes"):
        read(text_source(tmp_path / "long", settings, min_partitions=5), runtime_for(settings))


def test_a_file_that_shrinks_or_goes_after_listing_is_an_error(tmp_path):
    source = text_source(make_files(tmp_path, {"f": "a\nb\nc\n"}), DEFAULTS)
    assert read(source) == ["a", "b", "c"]
    (tmp_path / "f").write_text("a\n")
    with pytest.raises(InputError, match="has become shorter"):
        read(source)
    (tmp_path / "f").unlink()
    with pytest.raises(InputError, match=r"cannot read .*No such file"):
        read(source)


def test_paths_are_fixed_at_once_and_listed_late(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = text_source("late", DEFAULTS)
    make_files(tmp_path, {"late": "here"})
    monkeypatch.chdir("/")
    assert read(source) == ["here"]


def test_under_a_guard_the_position_follows_each_record(tmp_path):
    source, runtime = text_source(make_files(tmp_path, {"f": "a\r\nbb\nc"}), DEFAULTS), runtime_for(guard=object())
    assert source.num_partitions == 1
    seen = [(runtime.position, line) for chunk in source.operator.read(source.split(0), runtime) for line in chunk]
    assert seen == [(0, "a"), (3, "bb"), (6, "c")]


def test_whole_files(tmp_path):
    packed = gzip.compress(b"inside")
    make_files(tmp_path, {"a": BOM + b"x\r\n\xff", "b": "", "c.gz": packed})
    uris = [f"file:{tmp_path}/{name}" for name in ("a", "b", "c.gz")]
    assert read(whole_files(tmp_path, DEFAULTS, min_partitions=2)) == list(
        zip(uris, ["\ufeffx\r\n�", "", "inside"], strict=True)
    )
    each = partitions(whole_files(tmp_path, DEFAULTS, binary=True, dialect=SPARK))
    assert each == [[(uris[0], BOM + b"x\r\n\xff")], [(uris[1], b"")], [(uris[2], packed)]]


def test_fixed_length_records(tmp_path):
    data = random.Random(0).randbytes(7 * 100_000)
    make_files(tmp_path, {"f": data})
    assert read(fixed_length_records(tmp_path, DEFAULTS, 7)) == [data[at : at + 7] for at in range(0, len(data), 7)]
    with pytest.raises(InputError, match="not a multiple of 9"):
        read(fixed_length_records(tmp_path, DEFAULTS, 9))


def test_batches_from_a_pipe_do_not_depend_on_how_it_is_read():
    def batch_sizes(most):
        stream = io.BytesIO(b"some line\n" * 60_000)
        return [len(lines) for lines in cut_lines(lambda space: stream.readinto(space[:most]), DEFAULTS, "a pipe")]

    assert batch_sizes(4099) == batch_sizes(1 << 20)
    assert sum(batch_sizes(4099)) == 60_000


def test_a_file_that_cannot_be_split_is_read_once_however_it_was_cut(tmp_path):
    lines = [f"{number}é" for number in range(100)]
    make_files(tmp_path, {"f": ";".join(lines).encode("latin-1")})
    settings = Settings({"thresher.encoding": "latin-1"})
    source = text_source(tmp_path, settings, delimiter=b";", cut=equal_shares(settings, 3))
    assert source.num_partitions == 3
    assert read(source, runtime_for(settings)) == lines


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_member_that_has_been_zeroed_is_damage(tmp_path, suffix):
    path, member = tmp_path / f"f{suffix}", PACKERS[suffix](b"x")
    zeros = bytes(len(member))
    for data in b"\0", zeros, bytes(1 << 17), zeros + member, member + zeros, member + zeros + member:
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"{path} is damaged: it has zeros"):
            read(text_source(path, DEFAULTS))


@pytest.mark.parametrize("suffix", PACKERS)
def test_no_flipped_bit_in_our_output_reads_back_as_other_data(tmp_path, suffix):
    path, text = tmp_path / f"f{suffix}", random.Random(0).randbytes(40)
    compressor = output_codec(suffix).compressor()
    whole = compressor.compress(text) + compressor.flush()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        with suppress(InputError), open_input(path, DEFAULTS) as stream:
            assert stream.read() == text


def test_damaged_and_vanished_files_are_passed_over_only_if_asked(tmp_path):
    cut_short = gzip.compress(b"b\nc\nhalf a li") + gzip.compress(b"ne\n")[:10]
    make_files(tmp_path, {"a": "a", "b.gz": cut_short, "gone": "?", "z": "z"})
    corrupt, missing = {"spark.files.ignoreCorruptFiles": "true"}, {"spark.files.ignoreMissingFiles": "true"}
    sources = [text_source(tmp_path, Settings(values)) for values in (corrupt, missing, corrupt | missing)]
    assert all(source.num_partitions for source in sources)
    (tmp_path / "gone").unlink()
    for source, message in zip(sources, ["gone: No such file", "b.gz is cut short"], strict=False):
        with pytest.raises(InputError, match=message):
            read(source)
    assert read(sources[2], runtime := runtime_for()) == ["a", "b", "c", "z"]
    assert [note["topic"].rpartition("/")[2] for note in runtime.report.notes] == ["b.gz", "gone"]


def test_whole_files_pass_over_a_subfolder(tmp_path):
    make_files(tmp_path, {"a": "x", "old/b": "y"})
    assert [text for _, text in read(whole_files(tmp_path, DEFAULTS))] == ["x"]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("spark.hadoop.textinputformat.record.delimiter", ";", [["ab", "c\nlong line\n"], []]),
        ("spark.hadoop.mapreduce.input.linerecordreader.line.maxlength", "8", [["ab;c"], []]),
        ("spark.hadoop.mapred.min.split.size", "1k", [["ab;c", "long line"]]),
        ("spark.hadoopRDD.ignoreEmptySplits", "false", [["ab;c", "long line"], [], []]),
        ("textinputformat.record.delimiter", ";", [["ab;c", "long line"], []]),
    ],
)
def test_properties_that_change_what_is_read(tmp_path, name, value, expected):
    make_files(tmp_path, {"a": "ab;c\nlong line\n", "b": ""})
    settings = Settings({"spark.hadoop.mapred.min.split.size": "8", name: value})
    assert partitions(text_source(tmp_path, settings, min_partitions=2)) == expected
