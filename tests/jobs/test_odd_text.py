"""The ready-made jobs on text that is easy to misread."""

import itertools
import random
import subprocess
import sys
from collections import Counter

import pytest

from thresher import jobs
from thresher.errors import InputError, JobFailed


@pytest.fixture
def run_bytes(sc, tmp_path):
    numbers = itertools.count()

    def run(job, data, **options):
        (source := tmp_path / f"in-{next(numbers)}").write_bytes(data)
        run.counters = job(source, output := tmp_path / f"out-{next(numbers)}", **options)
        return b"".join(part.read_bytes() for part in sorted(output.glob("part-*")))

    return run


def grep(pattern):
    return lambda *paths, **options: jobs.grep(pattern, *paths, **options)


def test_sort_and_grep_copy_lines_as_they_are(run_bytes):
    data = b"z 10%\r100% done\ncaf\xe9 2\r\ncaf\xc3\xa9 3\n\xff 1\ncaf\xe9 0\n"
    lines = data.replace(b"\r\n", b"\n").split(b"\n")[:-1]
    assert run_bytes(jobs.sort, data).split(b"\n")[:-1] == sorted(lines)
    assert run_bytes(jobs.sort, data, field=1).split(b"\n")[:-1] == sorted(lines, key=lambda line: line.split()[0])
    assert run_bytes(jobs.sort, b"\xe9 10\n\xff 9\n", field=2, numeric=True) == b"\xff 9\n\xe9 10\n"
    assert run_bytes(grep("done|2$"), data) == b"z 10%\r100% done\ncaf\xe9 2\n"
    assert run_bytes(grep("1$"), data, with_filename=True).endswith(b":\xff 1\n")


@pytest.mark.parametrize("job", [jobs.index, jobs.cooccur])
def test_jobs_that_take_text_apart_stop_at_invalid_bytes(run_bytes, job):
    with pytest.raises(InputError, match=r"in-\d is not valid UTF-8 at byte 10; .*--encoding"):
        run_bytes(job, b"a\tb\nc\td caf\xe9\n".replace(b"d c", b"dc"))
    with pytest.raises(InputError, match="at byte 5;"):
        run_bytes(job, b"\xef\xbb\xbfa\t\xe9\n")


@pytest.mark.parametrize("job", [jobs.sort, grep("a"), jobs.index])
def test_utf_16_is_named(run_bytes, job):
    with pytest.raises(InputError, match="--encoding utf-16"):
        run_bytes(job, "a\tb\n".encode("utf-16"))


@pytest.mark.parametrize(
    "text",
    [
        "[ice cream, buns]\n[buns, ice cream, buns]\n",
        "{ice cream,buns}\r\n\r\n{buns,ice cream}\r\n{}",
        "(ice cream, buns),\n(buns, ice cream)",
        "['ice cream', 'buns']\n[ \"buns\" , \"ice cr\\u0065am\" ]",
        "T1: {ice cream, buns}\nT2 -> [buns, ice cream]\norder 3 {buns}",
        "[ice cream; buns]\nbuns;ice cream",
        "[ice cream]\n" * 150 + "[ice cream, buns]\n" * 2,
        "buns\n" * 150 + "ice cream,buns\n" * 2,
    ],
)
def test_baskets_as_textbooks_write_them(run, text):
    assert run(jobs.cooccur, text) == ["buns\tice cream\t2"]


def test_brackets_that_are_part_of_items_stay(run):
    assert run(jobs.cooccur, "[sale] milk,bread [x]\nmilk (2%)\n") == ["[sale] milk\tbread [x]\t1"]


@pytest.mark.parametrize(
    "text",
    [
        "ice cream\n" * 150 + "ice cream,buns\n",
        "a|b\nnuts, salted\n",
        "a 1,000\nb 2,000\n",
        "[[a, b], [c]]",
        "a [x]\nb c",
    ],
)
def test_baskets_with_two_readings_are_refused(run, text):
    with pytest.raises(InputError, match="--delimiter"):
        run(jobs.cooccur, text)


@pytest.mark.parametrize(
    "text",
    [
        "url1 {jaguar, fast}\nurl2 {fast}",
        "url1: [Jaguar, fast]\r\n\r\nurl2: [fast],",
        'url1 -> ["jaguar", "f\\u0061st"]\n"url2"={fast}',
    ],
)
def test_documents_as_textbooks_write_them(run, text):
    assert run(jobs.index, text) == ["fast\turl1\turl2", "jaguar\turl1"]


def test_a_document_may_be_named_by_a_url_or_come_twice(run):
    assert run(jobs.index, "http://a/b?c=1 {x}\nb {x}\nb {x, y}") == ["x\tb\thttp://a/b?c=1", "y\tb"]


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("1,234\n999\n12,000\n", None),
        ("1,234\n1,100\n", None),
        ("3,5\n3,25\n", 1),
        ("pear 1,234\nplum 12,000\n", 2),
        ("5\n" * 150 + "1,234\n", None),
    ],
)
def test_sort_does_not_guess_at_commas_in_numbers(run, text, field):
    with pytest.raises(InputError, match="--delimiter"):
        run(jobs.sort, text, field=field, numeric=True)
    with pytest.raises(JobFailed, match="is not a number"):
        run(jobs.sort, text, field=field, numeric=True, delimiter=" ")


def test_sort_finds_a_delimiter_where_only_one_fits(run):
    assert run(jobs.sort, "1,20\n2,3\n", field=2, numeric=True) == ["2,3", "1,20"]
    assert run(jobs.sort, "Ada King,1815\nAl Kay,999\n", field=2, numeric=True) == ["Al Kay,999", "Ada King,1815"]


@pytest.mark.parametrize("maps", [1, 5])
def test_long_lines_are_counted_whole_wherever_the_splits_fall(run_bytes, maps):
    rng = random.Random(maps)
    words = ["é語", "a", "bb", "x" * 70]
    lines = [" ".join(rng.choices(words, k=size)) + " " for size in (30_000, 3, 0, 50_000)] + ["y" * 600_000 + "\tz"]
    counts = Counter(word for line in lines for word in line.split())
    found = run_bytes(jobs.wordcount, "\r\n".join(lines).encode(), maps=maps)
    assert found.decode() == "".join(f"{word}\t{count}\n" for word, count in sorted(counts.items()))
    assert run_bytes.counters["input_records"] == len(lines)


PEAK = """
import resource, sys, thresher
from thresher import jobs
with thresher.SparkContext("local[1]", conf=thresher.SparkConf().set("thresher.memory", "16m")) as sc:
    getattr(jobs, sys.argv[1])(*sys.argv[2:])
    print(sc.range(1).map(lambda _: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10).max())
"""


@pytest.mark.parametrize("job", ["wordcount", "index"])
def test_a_long_line_or_a_common_term_is_never_held_whole(tmp_path, job):
    names = [f"{number:0100}" for number in range(300_000)]
    text, expected = "word " * 6_000_000, "word\t6000000\n"
    if job == "index":
        text, expected = "".join(f"{name}\tword\n" for name in reversed(names)), "\t".join(["word", *names]) + "\n"
    (tmp_path / "in").write_text(text)
    command = [sys.executable, "-c", PEAK, job, tmp_path / "in", tmp_path / "out"]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) < 90
    assert "".join(part.read_text() for part in sorted(tmp_path.glob("out/part-*"))) == expected
