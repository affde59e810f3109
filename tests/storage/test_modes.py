"""`mode` and `partitionBy`, as a nightly job uses them."""

import os
import random
import resource
import sys
from datetime import date

import pytest
from support import cases, thresher
from support.storage import DEFAULTS, make_files, on_stores, read_folder

from thresher import SparkConf, SparkContext
from thresher._driver.destination import check_replaceable
from thresher.errors import JobFailed, OutputExistsError, UsageError

TABLES = ["Json", "Csv", "Parquet"]


@pytest.fixture(scope="module")
def sc():
    with SparkContext("local[2]", conf=SparkConf().set("thresher.memory", "1m")) as context:
        yield context


def save(rdd, kind, path, **options):
    getattr(rdd, f"saveAs{kind}File")(str(path), **options)


def load(sc, kind, path):
    return getattr(sc, f"{kind.lower()}File")(str(path))


def records(kind, letters):
    return [{"letter": letter} for letter in letters] if kind in TABLES else list(letters)


def rows(*texts):
    return [{"day": text[0], "value": text} for text in texts]


def by_value(rdd):
    return sorted(rdd.collect(), key=lambda row: row["value"])


@pytest.mark.parametrize("kind", ["Text", "Pickle", *TABLES])
def test_each_mode_of_each_saver(sc, tmp_path, kind):
    def saved(letters, mode, slices=2):
        save(sc.parallelize(records(kind, letters), slices), kind, output, mode=mode)
        return load(sc, kind, output).collect()

    output = tmp_path / "out"
    assert saved("abc", "ignore", 3) == records(kind, "abc")
    save(sc.range(1).map(lambda _: 1 / 0), kind, output, mode="ignore")
    with pytest.raises(OutputExistsError):
        saved("x", "error")
    with pytest.raises(UsageError, match=r"mode must be one of .*, not 'replace'"):
        saved("x", "replace")
    assert saved("de", "append") == records(kind, "abcde")
    assert saved("fg", "Append") == records(kind, "abcdefg")
    for mode, letters in ("overwrite", "hi"), ("overwritePartitions", "jk"):
        assert saved(letters, mode, 1) == records(kind, letters)
        assert sorted(name.partition(".")[0] for name in os.listdir(output)) == ["_SUCCESS", "part-00000"]
        saved("z", "append")
    assert os.listdir(tmp_path) == ["out"]


@on_stores()
def test_a_job_may_overwrite_what_it_reads_and_leaves_it_whole_if_it_fails(server, url, tmp_path):
    (tmp_path / "job.py").write_text(
        "import sys\nfrom thresher import SparkContext\nsc, url = SparkContext('local[2]'), sys.argv[1]\n"
        "sc.parallelize([2, 1, 0], 3).saveAsTextFile(url, mode='overwrite')\n"
        "try:\n    sc.textFile(url).map(lambda n: 1 / int(n)).saveAsTextFile(url, mode='overwrite')\n"
        "except Exception:\n    print(sc.textFile(url).collect())\n"
        "sc.textFile(url).map(lambda n: n * 2).coalesce(1).saveAsTextFile(url, mode='overwrite')\n"
    )
    done = thresher("submit", tmp_path / "job.py", f"{url}/out")
    assert (done.returncode, done.stdout) == (0, "['2', '1', '0']\n"), done.stderr
    assert server.read_folder(url) == {"out/part-00000": b"22\n11\n00\n", "out/_SUCCESS": b""}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_kept_up_to_date_by_partition(sc, tmp_path, kind):
    def saved(mode, *texts):
        save(sc.parallelize(rows(*texts), 2), kind, tmp_path, mode=mode, partitionBy=["day"])
        return by_value(load(sc, kind, tmp_path))

    assert saved("append", "a1", "b1", "b2", "a2") == rows("a1", "a2", "b1", "b2")
    assert saved("append", "c1", "b3") == rows("a1", "a2", "b1", "b2", "b3", "c1")
    assert saved("overwritePartitions", "b4", "d1") == rows("a1", "a2", "b4", "c1", "d1")
    assert saved("overwritePartitions") == rows("a1", "a2", "b4", "c1", "d1")
    before = read_folder(tmp_path)
    for mode in "append", "overwritePartitions":
        for others in None, "value":
            with pytest.raises(UsageError, match="cannot add to the table"):
                save(sc.parallelize(rows("a9")), kind, tmp_path, mode=mode, partitionBy=others)
    with pytest.raises(UsageError, match="no column 'Day' to partition by"):
        save(sc.parallelize(rows("a9")), kind, tmp_path, mode="overwrite", partitionBy="Day")
    with pytest.raises(JobFailed):
        failing = sc.parallelize([*rows("a9"), 0], 2).map(dict)
        save(failing, kind, tmp_path, mode="overwritePartitions", partitionBy="day")
    assert read_folder(tmp_path) == before
    assert saved("overwrite", "d2") == rows("d2")
    assert sorted(os.listdir(tmp_path)) == ["_SUCCESS", "day=d"]


@pytest.mark.parametrize("kind", TABLES)
def test_values_stay_inside_their_folders_names(sc, tmp_path, kind):
    odd = ["../up", "a/b", "a=b", "50%", "%2F", "é \n", "*", "_x", ".", "", None, "__HIVE_DEFAULT_PARTITION__"]
    table = [{"k": key, "year": 2024, "value": f"v{number:02}"} for number, key in enumerate(odd)]
    save(sc.parallelize(table, 1), kind, tmp_path / "out", partitionBy=["k", "year"])
    assert {name.count("/") for name in read_folder(tmp_path)} == {1, 3} and os.listdir(tmp_path) == ["out"]
    assert {"k=..%2Fup", "k=a%3Db", "k=50%25", "k=__HIVE_DEFAULT_PARTITION__"} < set(os.listdir(tmp_path / "out"))
    if kind == "Csv":  # where every value is a string
        table = [{**row, "k": row["k"] or ""} for row in table]
    assert [{**row, "year": int(row["year"])} for row in by_value(load(sc, kind, tmp_path / "out"))] == table


def test_values_that_are_equal_but_written_differently_get_folders_of_their_own(sc, tmp_path):
    keys = [*[1] * 9000, *[True] * 9000, 0.0, -0.0, date(2024, 1, 2)]
    sc.parallelize(keys, 1).map(lambda key: {"k": key, "n": 0}).saveAsJsonFile(tmp_path / "out", partitionBy="k")
    lines = {name.split("/")[1]: data.count(b"\n") for name, data in read_folder(tmp_path).items() if data}
    assert lines == {"k=1": 9000, "k=true": 9000, "k=0.0": 1, "k=-0.0": 1, "k=2024-01-02": 1}


def test_many_values_take_one_pass_and_few_open_files(sc, tmp_path):
    def limited(numbers):
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        for number in numbers:
            calls.add(1)
            yield random.Random(number).randrange(values), number

    values, calls, events = cases(300, 10_000), sc.accumulator(0), []
    sc._driver.listeners.append(events.append)
    sc.range(30_000, numSlices=1).mapPartitions(limited).saveAsCsvFile(
        tmp_path / "out", columns=["k", "n"], partitionBy="k"
    )
    sc._driver.listeners.remove(events.append)
    expected = {}
    for number in range(30_000):
        expected.setdefault(f"k={random.Random(number).randrange(values)}/part-00000.csv", ["n"]).append(str(number))
    assert {name: data.decode().split() for name, data in read_folder(tmp_path / "out").items() if data} == expected
    assert calls.value == 30_000
    assert any(event["counters"].get("spilled_records") for event in events if event["event"] == "attempt_ended")


def test_every_folder_gets_the_same_schema(sc, tmp_path):
    import pyarrow.parquet

    table = [{"k": "a", "x": 1}, {"k": "b", "x": None, "y": "text"}]
    sc.parallelize(table, 2).saveAsParquetFile(tmp_path / "out", partitionBy="k")
    first, second = map(pyarrow.parquet.read_schema, tmp_path.glob("out/*/*.parquet"))
    assert first == second and first.names == ["x", "y"]


@pytest.mark.parametrize("mode", ["overwrite", "overwritePartitions"])
def test_folders_that_cannot_be_meant_are_not_overwritten(sc, tmp_path, monkeypatch, mode):
    files = dict.fromkeys(["work/here/a", "users/me/a", "code/job.py", "project/.git/HEAD", "file"], b"mine")
    make_files(tmp_path, files)
    (tmp_path / "link").symlink_to("work")
    monkeypatch.chdir(tmp_path / "work/here")
    monkeypatch.setenv("HOME", str(tmp_path / "users/me"))
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "code/job.py")])
    failing = sc.range(1).map(lambda _: 1 / 0)
    for path, reason in [
        (".", "is the current folder"),
        ("new/..", "is the current folder"),
        ("..", "holds the current folder"),
        (tmp_path / "link", "holds the current folder"),
        (f"local://{tmp_path}/work", "holds the current folder"),
        (f"file://{tmp_path}/users/me/", "is your home folder"),
        (tmp_path / "users", "holds your home folder"),
        (tmp_path / "code", "holds the running program"),
        (tmp_path / "project", "is a git repository"),
    ]:
        with pytest.raises(UsageError, match=f"will not overwrite .*, as it {reason}"):
            failing.saveAsTextFile(path, mode=mode)
    with pytest.raises(OutputExistsError, match="is not a folder"):
        failing.saveAsTextFile(tmp_path / "file", mode=mode)
    assert read_folder(tmp_path) == files


@pytest.mark.parametrize("location", ["/", "s3://bucket", "s3://bucket/a/..", "hdfs:///", "webhdfs://host/user/me"])
def test_no_root_or_remote_home_may_be_overwritten(location):
    with pytest.raises(UsageError, match=r"root|home"):
        check_replaceable(location, DEFAULTS)


def test_a_ready_made_job_can_be_run_again_and_on_its_own_output(tmp_path):
    output = tmp_path / "out"
    for text in "old", "b a a":
        assert not thresher("wordcount", "--overwrite", "-", output, input=text).returncode
    assert "already exists" in thresher("sort", output, output).stderr
    assert not thresher("sort", "--overwrite", "--reverse", output, output).returncode
    assert read_folder(output) == {"part-00000": b"b\t1\na\t2\n", "_SUCCESS": b""}
