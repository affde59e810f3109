"""An input is read as it was when it was listed, or the job fails and names it."""

import gzip
import os

import pytest
from support.storage import DEFAULTS, read, runtime_for

from thresher import SparkContext
from thresher._formats.text import text_source
from thresher._plan.operator import Part
from thresher._storage import pins
from thresher.errors import InputError

OLD = b"".join(b"old,%06d\n" % number for number in range(60_000))
LINES = OLD.decode().split()
EDITED = OLD.replace(b"old,001000", b"new,001000")  # where no sample is taken


def replace(path, data):
    path.with_name("new").write_bytes(data)
    os.replace(path.with_name("new"), path)


def overwrite(path, data):
    with open(path, "r+b") as file:
        file.write(data)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def replace_keeping_time(path, data):
    status = path.stat()
    replace(path, data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(params=["whole", "sampled", "none"])
def digest(request, monkeypatch):
    """How much of the file its pin's digest covers."""
    sampling = pins._Sampling(request.param != "none", (request.param == "whole") << 20, 1 << 20)
    monkeypatch.setattr(pins, "_LOCAL", sampling)
    monkeypatch.setattr(pins, "_REMOTE", sampling._replace())
    return request.param


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "input").write_bytes(OLD)
    return path


@pytest.mark.parametrize("scheme", ["", "local://"])
@pytest.mark.parametrize(
    ("change", "data"),
    [
        (replace, EDITED),
        (replace, EDITED + b"more\n"),
        (replace, OLD[:-11]),
        (replace_keeping_time, EDITED),
        (overwrite, EDITED),
        (overwrite, OLD.replace(b"old", b"newer")),
    ],
    ids=range(6),
)
def test_a_changed_file_is_named(path, digest, scheme, change, data):
    source = text_source(f"{scheme}{path}", DEFAULTS, min_partitions=3)
    assert source.num_partitions == 3
    change(path, data)
    with pytest.raises(InputError, match=f"{path}: it has .* since the input was listed"):
        read(source)


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_a_log_is_read_to_its_listed_length(path, digest, scheme):
    append(path, b"half a")
    source = text_source(f"{scheme}{path}", DEFAULTS, min_partitions=3)
    assert read(source) == [*LINES, "half a"]
    append(path, b" line\nmore\n")
    if digest == "none":
        with pytest.raises(InputError, match="since the input was listed"):
            read(source)
    else:
        assert read(source) == [*LINES, "half a"]


def test_of_many_files_it_is_the_latest_that_may_grow(tmp_path, monkeypatch):
    monkeypatch.setattr(pins, "_LOCAL", pins._LOCAL._replace(files=1))
    for name, time in ("a.gz", 1), ("b.gz", 3), ("c.gz", 2):
        (tmp_path / name).write_bytes(gzip.compress(b"x\n"))
        os.utime(tmp_path / name, (time, time))
    assert read(source := text_source(tmp_path, DEFAULTS)) == ["x"] * 3
    append(tmp_path / "b.gz", gzip.compress(b"y\n"))
    assert read(source) == ["x"] * 3


def test_new_permissions_and_links_change_nothing(path, digest):
    assert read(source := text_source(path, DEFAULTS)) == LINES
    path.chmod(0o600)
    os.link(path, path.with_name("link"))
    assert read(source) == LINES


def test_a_change_in_the_middle_of_a_read_is_found(path, digest):
    source = text_source(path, DEFAULTS)
    assert source.num_partitions == 1
    chunks = source.operator.compute(Part(0, source.split(0), [], runtime_for()))
    next(chunks)
    overwrite(path, OLD.replace(b"old", b"new"))
    with pytest.raises(InputError, match="replaced or rewritten"):
        next(chunks)


@pytest.mark.parametrize("digest", ["sampled"], indirect=True)
def test_another_machine_may_have_a_copy_that_is_older_than_the_listing(path, digest):
    (copy := path.with_name("copy")).write_bytes(OLD)
    os.utime(copy, (1, 1))
    source = text_source(path, DEFAULTS)
    assert source.num_partitions == 1
    split = source.split(0)._replace(path=str(copy))
    source.splits = [split._replace(pin=split.pin._replace(host="the driver's", listed=split.pin.listed + 60))]
    assert read(source) == LINES
    source.splits = [split._replace(pin=split.pin._replace(host="the driver's"))]
    with pytest.raises(InputError, match="replaced or rewritten"):
        read(source)


def test_every_reader_notices_a_change_between_two_actions(tmp_path):
    with SparkContext("local[1]") as sc:
        readers = {
            "saveAsTextFile": [sc.textFile, sc.wholeTextFiles, sc.binaryFiles, lambda path: sc.binaryRecords(path, 1)],
            "saveAsPickleFile": [sc.pickleFile],
            "saveAsJsonFile": [sc.jsonFile],
            "saveAsCsvFile": [sc.csvFile],
            "saveAsParquetFile": [sc.parquetFile],
        }
        for save, opens in readers.items():
            for version in "old", "new":
                getattr(sc.parallelize([{"a": version, "b": "x"}], 1), save)(tmp_path / save / version)
            old, new = (next((tmp_path / save / version).glob("part-*")) for version in ("old", "new"))
            rdds = [each(str(old)) for each in opens]
            assert all(rdd.collect() for rdd in rdds)
            os.replace(new, old)
            for rdd in rdds:
                with pytest.raises(InputError, match=f"{old}: it has"):
                    rdd.collect()
