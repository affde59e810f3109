"""URLs that need none of the large servers."""

import importlib.util

import pytest
from support.storage import DEFAULTS, make_files, read

from thresher._formats.csv.reading import csv_source
from thresher._formats.parquet.reading import parquet_source
from thresher._settings import Settings
from thresher._storage import list_files
from thresher._storage.remote.hdfs import web_addresses
from thresher.errors import UsageError


@pytest.mark.parametrize(
    ("url", "extra"),
    [("s3a://b/k", "s3"), ("hdfs://h/k", "hdfs"), ("webhdfs://h/k", "hdfs"), ("gs://b/k", "fsspec"), ("k", "parquet")],
)
def test_a_missing_extra_is_named_with_its_install_command(monkeypatch, url, extra):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=rf"pip install '\.\[{extra}\]'"):
        (parquet_source if extra == "parquet" else list_files)(url, DEFAULTS)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("nonsense://me:secret@a/b", r"cannot use nonsense://me:\*\*\*@a"),
        ("memory://a", "workers cannot see"),
        ("zip://a.txt::/b.zip", "chained"),
    ],
)
def test_an_unusable_url_says_why(url, message):
    with pytest.raises(UsageError, match=message):
        list_files(url, DEFAULTS)


def test_a_remote_table_is_split_between_rows(tmp_path):
    make_files(tmp_path, {"f": "a,b\n" + '1,"x\ny"\n' * 100})
    source = csv_source(f"local://{tmp_path}/f", DEFAULTS, min_partitions=4)
    assert (source.num_partitions, read(source)) == (4, [{"a": "1", "b": "x\ny"}] * 100)


@pytest.mark.parametrize(
    ("root", "addresses"),
    [("hdfs://Main", ["one:1", "two:2"]), ("hdfs://", ["one:1", "two:2"]), ("hdfs://other:8020", ["other:9"])],
)
def test_the_web_ports_of_namenodes_come_from_hadoops_files(tmp_path, monkeypatch, root, addresses):
    key = "dfs.namenode.http-address"
    values = {"fs.defaultFS": "hdfs://Main", f"{key}.Main.a": "one:1", f"{key}.Main.b": "two:2", key: "0.0.0.0:9"}
    entries = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in values.items())
    make_files(tmp_path, {"hdfs-site.xml": f"<configuration>{entries}</configuration>"})
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert web_addresses(root, Settings.for_program().hadoop) == addresses
