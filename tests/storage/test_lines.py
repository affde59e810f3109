"""The native line splitter against a plain Python model. CI runs this under the sanitizers too."""

import csv
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cases

from thresher._core import Column
from thresher._core.lines import Splitter, as_bytes, fixed_records, join, pull_lines, repair

BOM = b"\xef\xbb\xbf"
PIECES = [
    b"\n",
    b"\n",
    b"\r",
    b"\r\n",
    b"a",
    b"ab",
    b"word ",
    b"x" * 61,
    BOM,
    "é".encode(),
    "日".encode(),
    "😀".encode(),
]
DAMAGE = [b"\xff", b"\xc3", b"\xe6\x97", b"\x80", b"\xed\xa0\x80", b"\xf4\x90", b"\xe0\x80", b"\0"]
DELIMITERS = [None, None, b"\n", b"\r", b"\0", b"\r\n", b"\n\n", b"aba", b"\xa9", "é".encode()]


def model(data, delimiter, strip_bom):
    """Each line's offset and bytes."""
    lines, start = [], 0
    for end in re.finditer(re.escape(delimiter) if delimiter else rb"\r\n|\r|\n", data):
        lines.append((start, data[start : end.start()]))
        start = end.end()
    if data[start:] and not (strip_bom and start == 0 and data == BOM):
        lines.append((start, data[start:]))
    return [(at, line.removeprefix(BOM) if strip_bom and at == 0 else line) for at, line in lines]


def is_utf8(data):
    return data.decode(errors="ignore").encode() == data


def batches(splitter, data, read_size):
    """Each batch with its offsets, taken after every read."""
    while not splitter.done:
        space = splitter.space()
        piece = data[: min(len(space), read_size())]
        space[: len(piece)], data = piece, data[len(piece) :]
        splitter.advance(len(piece))
        lines = splitter.take()
        yield lines, splitter.offsets(lines)


@pytest.mark.parametrize("seed", range(cases(8, 200)))
def test_fuzzed_streams_are_cut_as_the_model_cuts_them(seed):
    rng = random.Random(seed)
    for _ in range(500):
        data = b"".join(rng.choices(PIECES + rng.choice([[], DAMAGE]), k=rng.choice([0, 1, 3, 20, 150])))
        delimiter, strip_bom, text = rng.choice(DELIMITERS), rng.random() < 0.5, rng.random() < 0.7
        first = rng.choice([0, rng.randint(0, len(data))])
        last = rng.choice([None, rng.randint(first, len(data))])
        block, most = rng.choice([1, 2, 7, 64, 65, 4096]), rng.choice([1, 3, 100, 9999])
        splitter = Splitter(delimiter, text=text, strip_bom=strip_bom, block=block, first=first, last=last)
        found = []
        # Batches are read only at the end, to show that later reads leave them alone.
        for lines, offsets in list(batches(splitter, data, lambda most=most: rng.randint(1, most))):
            raw = as_bytes(lines).tolist()
            assert (lines.kind == "str") == (text and all(map(is_utf8, raw)))
            if lines.kind == "str":
                assert lines.tolist() == [line.decode() for line in raw]
            found += zip(offsets, raw, strict=True)
        wanted = [
            row for row in model(data, delimiter, strip_bom) if first <= row[0] and (last is None or row[0] <= last)
        ]
        assert found == wanted
        assert not splitter.too_long


@pytest.mark.parametrize("seed", range(cases(4, 100)))
def test_fuzzed_rows_end_where_the_csv_module_ends_them(seed):
    rng = random.Random(seed)
    for _ in range(500):
        data = b"".join(rng.choices([b'"', b'"', b",", b" ", *PIECES[:8], b"\xff"], k=rng.choice([1, 5, 30, 100])))
        spaced, lines = rng.random() < 0.5, data.splitlines(keepends=True)
        reader = csv.reader([line.decode("latin-1") for line in lines], skipinitialspace=spaced)
        ends = [len(b"".join(lines[: reader.line_num])) for _ in reader]
        splitter = Splitter(separator=b", " if spaced else b",", block=rng.choice([1, 7, 64, 4096]))
        found = [start for _, starts in batches(splitter, data, lambda: rng.randint(1, 200)) for start in starts]
        assert found == [0, *ends[:-1]], data


@pytest.mark.parametrize("seed", range(cases(2, 50)))
def test_it_stops_at_the_first_line_over_the_limit(seed):
    rng = random.Random(seed)
    for _ in range(500):
        data = b"".join(rng.choices(PIECES, k=30))
        delimiter, limit = rng.choice(DELIMITERS), rng.randint(1, 140)
        splitter = Splitter(delimiter, limit=limit, block=rng.choice([1, 16, 4096]))
        found = [line for lines, _ in batches(splitter, data, lambda: rng.randint(1, 200)) for line in lines]
        lines = model(data, delimiter, False)
        over = next((i for i, (_, line) in enumerate(lines) if len(line) > limit), None)
        assert found == [line for _, line in lines[:over]]
        assert splitter.too_long == (over is not None)
        assert over is None or splitter.position == lines[over][0]


def test_an_endless_line_is_given_up_soon_after_the_limit():
    splitter, read = Splitter(limit=1 << 20), 0
    while not splitter.done:
        space = splitter.space()
        space[:] = bytes(len(space))
        read += len(space)
        splitter.advance(len(space))
        assert not splitter.take()
    assert splitter.too_long
    assert read < 1.5 * (1 << 20)


def test_validity_matches_python_for_every_kind_of_sequence_at_every_block_edge():
    edges = [0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC2, 0xE0]
    tails = [b"", b"\x80", b"\xbf\xbf", b"\x80a", b"\x80\x80\x80"]
    for lead in [0x80, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xEC, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF]:
        for sequence in [bytes([lead]), *(bytes([lead, second]) + tail for second in edges for tail in tails)]:
            for data in (b"x" * before + sequence + after for before in range(59, 66) for after in (b"", b"y" * 70)):
                *_, (lines, _) = batches(Splitter(text=True), data, lambda: 999)
                assert (lines.kind == "str") == is_utf8(data), data


@given(
    st.lists(
        st.lists(st.sampled_from(PIECES + DAMAGE[:4] + DAMAGE[5:]) | st.binary(max_size=2)).map(b"".join), min_size=1
    )
)
def test_repair_agrees_with_python_where_no_surrogate_is_encoded(lines):
    lines = [line.replace(b"\xed", b"\xec") for line in lines]
    assert repair(Column(lines)).tolist() == [line.decode(errors="replace") for line in lines]
    assert repair(Column(lines), True).tolist() == [
        line.decode("utf-8" if is_utf8(line) else "latin-1") for line in lines
    ]


@pytest.mark.parametrize(
    ("data", "text"),
    [(b"a\xed\xa0\x80b", "a�b"), (b"\xed\xa0b", "�b"), (b"\xed\xa0\xbd\xed\xb8\x80", "��"), (b"\xed\xbf", "�")],
)
def test_an_encoded_surrogate_is_one_replacement_as_in_java(data, text):
    assert repair(Column([data])).tolist() == [text]


@given(st.lists(st.binary(max_size=90), min_size=1))
def test_join_ends_every_row(lines):
    assert join(Column(lines)) == b"".join(line + b"\n" for line in lines)


def test_pull_lines_formats_each_record_before_pulling_the_next():
    def reusing():
        record = []
        for number in range(3):
            record.append(number)
            yield record
        yield from ["é", b"\xff", None]

    records = reusing()
    assert pull_lines(records, 5) == (b"[0]\n[0, 1]\n", 2)
    assert pull_lines(records, 999) == (b"[0, 1, 2]\n\xc3\xa9\n\xff\nNone\n", 4)
    assert pull_lines(records, 999) == (b"", 0)


def test_misuse_raises():
    with pytest.raises(ValueError, match="more bytes"):
        Splitter(block=4).advance(5)
    with pytest.raises(ValueError, match="last taken"):
        Splitter().offsets(Column([b"a"]))
    with pytest.raises(TypeError):
        join(Column([1]))
    with pytest.raises(ValueError, match="whole number"):
        fixed_records(b"abc", 2)
    with pytest.raises(UnicodeEncodeError):
        pull_lines(iter(["\ud800"]), 9)
