"""The native kernels against plain Python."""

import re
from decimal import Decimal
from functools import cmp_to_key

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thresher._core import Column, hadoop
from thresher._mapreduce.streaming.aggregate import java_double
from thresher._mapreduce.streaming.key_fields import KeyFields, KeyRange, parse_ranges
from thresher._mapreduce.streaming.programs import split_words
from thresher.errors import UsageError

texts = st.lists(st.sampled_from([b"a", b"b", b":", b"\0", b"\1", b"\xff", "é".encode(), b"x" * 40]), max_size=8).map(
    b"".join
)
ranges = st.builds(
    KeyRange, st.integers(1, 3), st.integers(1, 3), st.integers(0, 3), st.integers(0, 3), st.just(False), st.booleans()
)


def java_hash(data, start):
    for byte in data:
        start = 31 * start + byte - 256 * (byte > 127)
    return start & 0x7FFFFFFF


def selected(key, wanted):
    starts = [0, *(match.end() for match in re.finditer(b":", key))]
    if wanted.start_field > len(starts) or (start := starts[wanted.start_field - 1] + wanted.start_char - 1) >= len(
        key
    ):
        return None
    if not 0 < wanted.end_field <= len(starts):
        return key[start:]
    return key[start : starts[wanted.end_field - 1] + (wanted.end_char or len(key.split(b":")[wanted.end_field - 1]))]


def test_hashes_have_hadoops_values():
    keys = Column(["", "a", "apple", "écu", "strawberry"])
    assert hadoop.text_hashes(keys).tolist() == [h & 0x7FFFFFFF for h in (1, 128, 121658361, -974151, -1626565616)]
    assert KeyFields(b"\t", [KeyRange()]).hashes(keys).tolist()[:4] == [0, 97, 93029210, -1897672 & 0x7FFFFFFF]


@given(st.lists(texts, min_size=1), st.sampled_from([b":", b"ab", b"aa"]), st.integers(1, 3))
def test_cutting_joining_and_hashing(lines, separator, fields):
    pieces = [line.split(separator) for line in lines]
    expected = [(separator.join(parts[:fields]), separator.join(parts[fields:])) for parts in pieces]
    pairs = hadoop.cut_pairs(Column(lines), separator, fields)
    assert pairs.tolist() == expected
    assert hadoop.join_lines(pairs.children, b"<>") == b"".join(b"%s<>%s\n" % pair for pair in expected)
    assert hadoop.text_hashes(Column(lines)).tolist() == [java_hash(line, 1) for line in lines]


def test_numbers_are_joined_as_decimals():
    numbers = [0, -1, 2**63 - 1, -(2**63)]
    assert hadoop.join_lines([Column(numbers)], b"") == b"".join(b"%d\n" % number for number in numbers)


@given(st.lists(texts, min_size=1), st.lists(ranges, min_size=1, max_size=3))
def test_key_fields_place_and_order(keys, wanted):
    def compare(left, right):
        for one in wanted:
            a, b = ((part is not None, part) for part in (selected(left, one), selected(right, one)))
            if a != b:
                return -1 if (a < b) != one.reverse else 1
        return 0

    fields = KeyFields(b":", wanted)
    codes = dict(zip(keys, fields.sort_keys(Column(keys)), strict=True))
    assert sorted(keys, key=codes.get) == sorted(keys, key=cmp_to_key(compare))
    repaired = [key.decode(errors="replace").encode() for key in keys]
    hashes = [java_hash(b"".join(selected(key, one) or b"" for one in wanted), 0) for key in repaired]
    assert fields.hashes(Column(keys)).tolist() == hashes


numerals = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "-"]),
    st.text("0123456789", min_size=1, max_size=4),
    st.sampled_from(["", "", "0" * 252, "9" * 253]),
    st.sampled_from(["", ".", ".0", ".01", ".1", ".10", ".919"]),
)


@given(st.lists(numerals, min_size=1), st.booleans())
def test_numbers_sort_by_value_and_equal_ones_tie(numbers, reverse):
    fields = KeyFields(b"\t", [KeyRange(numeric=True, reverse=reverse)])
    codes = dict(zip(numbers, fields.sort_keys(Column(numbers)), strict=True))
    assert sorted(numbers, key=codes.get) == sorted(numbers, key=Decimal, reverse=reverse)


def test_shared_flags_go_to_ranges_without_their_own():
    found, ignored = parse_ranges("-k 2.3,4.5 -r -k1n -rn")
    assert found == [KeyRange(2, 3, 4, 5, reverse=True), KeyRange(numeric=True)]
    assert ignored == ["-rn"]


@pytest.mark.parametrize("options", ["-k0", "-k1.0", "-kx", "-k1,", "-k1,2f", "-k"])
def test_a_bad_range_is_refused(options):
    with pytest.raises(UsageError, match="bad key field option"):
        parse_ranges(options)


def test_commands_are_cut_as_hadoop_cuts_them():
    assert split_words("""cut  -d','"" -f\t1 "it's" 'open end""") == ["cut", "-d", ",", "-f\t1", "it's", "open end"]


@pytest.mark.parametrize(
    "text", ["2.0", "0.001", "9.99E-4", "9999999.0", "1.0E7", "-1.2345E22", "1.0E23", "-0.0", "NaN"]
)
def test_doubles_print_as_in_java(text):
    assert java_double(float(text)) == text.encode()
