import gzip
import random
import unicodedata
from collections import Counter
from itertools import combinations

import pytest

from thresher import jobs
from thresher.errors import InputError, JobFailed, OutputExistsError, UsageError


def test_wordcount_cuts_words_as_hadoop_does(run):
    text = "\ufeffb a\tb\r\nB\fé\u00a0z\x0bz\rb\n\n"
    assert run(jobs.wordcount, text) == ["B\t1", "a\t1", "b\t3", "é\u00a0z\x0bz\t1"]


def test_wordcount_top_and_min_length(run):
    text = "to be or not to be é語 a a a"
    assert run(jobs.wordcount, text, top=3, reduces=3) == ["a\t3", "be\t2", "to\t2"]
    assert run(jobs.wordcount, text, min_length=3) == ["not\t1"]
    assert run(jobs.wordcount, "", top=3) == []


def test_wordcount_places_words_by_hadoops_hash(sc, tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"a apple strawberry a\n"))
    counters = jobs.wordcount(tmp_path / "in.gz", tmp_path / "out", reduces=2)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {
        "part-r-00000": "a\t2\nstrawberry\t1\n",
        "part-r-00001": "apple\t1\n",
        "_SUCCESS": "",
    }
    assert (counters["input_records"], counters["output_records"]) == (1, 3)
    with pytest.raises(OutputExistsError):
        jobs.letters(tmp_path / "in.gz", tmp_path / "out")


@pytest.mark.parametrize(("text", "total"), [("The status is not quo", 17), ("é語, x2_² x", 4), ("", 0)])
def test_letters(run, text, total):
    assert run(jobs.letters, text) == [str(total)]


def test_grep(run):
    def grep(pattern, **options):
        files = {"a.log": "ok\r\nError 1\r\nerror 2\r\n", "b.log": "ok\n", "c.log": "error 3"}
        return run(lambda *paths: jobs.grep(pattern, *paths, **options), files)

    assert grep(r"error \d$") == ["error 2", "error 3"]
    assert grep("error", ignore_case=True, count="lines") == ["3"]
    assert grep("error", ignore_case=True, count="files") == ["2"]
    assert grep("rror", invert=True, with_filename=True) == ["a.log:ok", "b.log:ok"]
    assert grep("nothing") == []
    with pytest.raises(UsageError, match="bad pattern"):
        grep("(")


def test_index_of_lines(run):
    assert run(jobs.index, "url2\tjaguar fast teeth tail\n\nurl1\tJaguar, fast v8: fast!\n") == [
        "fast\turl1\turl2",
        "jaguar\turl1\turl2",
        "tail\turl2",
        "teeth\turl2",
        "v8\turl1",
    ]


def test_index_of_files(run):
    files = {"one.txt": "Café\ncafé हिन्दी\ndon't", "two.txt": unicodedata.normalize("NFD", "'café'")}
    assert run(jobs.index, files) == ["café\tone.txt\ttwo.txt", "don't\tone.txt", "हिन्दी\tone.txt"]


def test_index_tells_apart_files_of_one_name(sc, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x").write_text("word")
    jobs.index([tmp_path / "a", tmp_path / "b"], tmp_path / "out")
    assert "".join(path.read_text() for path in (tmp_path / "out").iterdir()) == "word\ta/x\tb/x\n"


def test_index_does_not_guess_at_a_mixture(run):
    with pytest.raises(InputError, match="--documents"):
        run(jobs.index, "a\tx\nb\ty\nz\n")
    with pytest.raises(JobFailed, match="'z' is not id<TAB>text"):
        run(jobs.index, "a\tx\nb\ty\nz\n", documents="lines")


def test_index_of_lines_that_a_spreadsheet_saved(run, capfd):
    assert run(jobs.index, '"url1"\t"fast"\r\n') == ["fast\turl1"]
    assert run(jobs.index, "url1,fast\r\n") == ["fast\tinput", "url1\tinput"]
    assert "not id<TAB>text" in capfd.readouterr().err


def test_index_with_lemmas(run):
    assert run(jobs.index, "url1\ttooth\nurl2\tTeeth\n", lemmatize=True) == ["tooth\turl1\turl2"]
    with pytest.raises(UsageError, match="no dictionary"):
        run(jobs.index, "x", lemmatize=True, language="xx")


@pytest.mark.parametrize("method", ["pairs", "stripes"])
def test_cooccur(run, method):
    baskets = "ketchup,mustard,relish\nketchup,buns\n"
    found = ["buns\tketchup\t1", "ketchup\tmustard\t1", "ketchup\trelish\t1", "mustard\trelish\t1"]
    assert run(jobs.cooccur, baskets, method=method) == found
    zeros = ["buns\tmustard\t0", "buns\trelish\t0"]
    assert run(jobs.cooccur, baskets, method=method, include_zeros=True) == sorted(found + zeros)


@pytest.mark.parametrize(
    "text", ["a,b,a\r\n\r\nb, a,\r\n", "a;b\nb;a\n", "a\tb\nb\ta", "a  b\nb a", '"a","b"\n"b", "a"', "\ufeffa|b\nb|a"]
)
def test_baskets_as_people_save_them(run, text):
    assert run(jobs.cooccur, text) == ["a\tb\t2"]


def test_baskets_that_are_ambiguous_or_too_large(run):
    with pytest.raises(InputError, match="--delimiter"):
        run(jobs.cooccur, "a,b;c\n")
    with pytest.raises(JobFailed, match="limit is 10,000"):
        run(jobs.cooccur, ",".join(map(str, range(10_001))))


def test_both_methods_agree_with_a_plain_count_and_report_their_shuffle(run):
    rng = random.Random(1)
    baskets = [rng.sample(range(100, 140), rng.randint(1, 6)) for _ in range(300)]
    counts = Counter(pair for basket in baskets for pair in combinations(sorted(basket), 2))
    files = {f"{n}.csv": "\n".join(",".join(map(str, basket)) for basket in baskets[n::3]) for n in range(3)}
    shuffled = set()
    for method in "pairs", "stripes":
        assert run(jobs.cooccur, files, method=method) == [f"{a}\t{b}\t{n}" for (a, b), n in sorted(counts.items())]
        assert 0 < run.counters["method_shuffle_bytes"] < run.counters["shuffle_write_bytes"]
        assert run.counters["input_records"] == 300
        shuffled.add(run.counters["method_shuffle_bytes"])
    assert len(shuffled) == 2


@pytest.mark.parametrize("reverse", [False, True])
def test_sort_is_total_and_stable(run, reverse):
    rng = random.Random(2)
    lines = [f"{rng.choice('aBé語')}{number} {rng.randint(-20, 20) / 2}" for number in range(600)]
    files = {f"{n}.txt": "\n".join(lines[n * 200 : n * 200 + 200]) for n in range(3)}
    assert run(jobs.sort, files, reverse=reverse) == sorted(lines, reverse=reverse)
    for numeric, kind in (False, str), (True, float):
        expected = sorted(lines, key=lambda line: kind(line.split()[1]), reverse=reverse)
        assert run(jobs.sort, files, field=2, numeric=numeric, reverse=reverse) == expected


def test_a_stray_comma_does_not_decide_the_fields_of_a_sort(run):
    assert run(jobs.sort, "a 3\nb,c 1\nd 2\n", field=2) == ["b,c 1", "d 2", "a 3"]


def test_sort_by_number(run):
    big = 2**60
    assert run(jobs.sort, f"{big + 1}\n1e3\n\n{big}\n-2\n", numeric=True) == ["", "-2", "1e3", str(big), str(big + 1)]
    assert run(jobs.sort, '"a,b",10\nc,9\nd\n', field=2, numeric=True) == ["d", "c,9", '"a,b",10']
    with pytest.raises(JobFailed, match=r"'age' is not a number.*--header"):
        run(jobs.sort, "name,age\nAda,36\n", field=2, numeric=True)
    with pytest.raises(UsageError, match="has 3 fields"):
        run(jobs.sort, "a,b\n", field=3)
