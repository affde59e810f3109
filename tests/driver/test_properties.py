"""Spark's and Hadoop's settings are obeyed or refused, in every front door."""

import re
import stat
import zipfile
from typing import get_args
from xml.etree import ElementTree

import pytest
from support import ROOT, TOOLS, thresher
from support.storage import commit_files, make_files, read_folder

from thresher import Job, SparkConf, SparkContext, SparkSession
from thresher._properties import Properties
from thresher._properties.outcomes import TABLE, Scope, refuse_unsupported
from thresher._settings import Settings
from thresher._storage import list_files, locate
from thresher._storage.locations import DefaultStore
from thresher.errors import UsageError


def copying_job():
    class Copy(Job):
        def mapper(self, key, line):
            yield key, line

    return Copy()


def test_the_manual_has_the_table():
    page = (ROOT / "docs/properties.md").read_text()
    for heading, outcome in {
        "Obeyed": "obeyed",
        "Already so": "holds",
        "Ignored": "ignored",
        "Refused": "refused",
    }.items():
        section = page.partition(f"## {heading}\n")[2].partition("\n## ")[0]
        listed = re.findall(r"`(.*?)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)))
        assert sorted(listed) == sorted(name for row in TABLE if row.outcome == outcome for name in row.names.split())


@pytest.mark.oracle
def test_none_of_hadoops_defaults_is_refused():
    defaults = Properties({})
    for jar in map(zipfile.ZipFile, TOOLS.glob("jars/hadoop-client-*.jar")):
        for name in (name for name in jar.namelist() if name.endswith("-default.xml")):
            entries = ElementTree.fromstring(jar.read(name)).iter("property")
            defaults |= Properties({entry.findtext("name"): entry.findtext("value", "") for entry in entries})
    assert len(defaults) > 1000
    refuse_unsupported(defaults, *get_args(Scope))


def test_what_scripts_commonly_set_is_accepted():
    common = """spark.serializer=org.apache.spark.serializer.KryoSerializer spark.yarn.queue=a spark.authenticate=true
        spark.sql.shuffle.partitions=9 spark.io.encryption.enabled=False spark.network.crypto.enabled=true
        spark.hadoop.fs.s3a.impl=org.apache.hadoop.fs.s3a.S3AFileSystem spark.task.resource.gpu.amount=0
        spark.hadoop.fs.azure.account.key.a=b mapreduce.job.queuename=a spark.kerberos.keytab=k"""
    values = dict(entry.split("=") for entry in common.split())
    assert Settings.for_program(values, is_job=True).values == values


@pytest.mark.parametrize(
    ("name", "value", "more"),
    [
        ("spark.io.encryption.enabled", "true", {}),
        ("spark.ssl.enabled", "true", {}),
        ("spark.task.resource.gpu.amount", "0.5", {}),
        ("spark.hadoop.mapreduce.input.pathFilter.class", "com.example.Filter", {}),
        ("spark.network.crypto.enabled", "true", {"spark.master": "ray"}),
    ],
)
def test_a_context_refuses(name, value, more):
    with pytest.raises(UsageError, match=f"{name.removeprefix('spark.hadoop.')} is not supported"):
        SparkContext(conf=SparkConf().setAll({name: value, **more}.items()))


@pytest.mark.parametrize(
    ("url", "name"),
    [("abfs://a/b", "fs.azure.account.key.a"), ("webhdfs://127.0.0.1:1/b", "spark.kerberos.keytab")],
)
def test_a_stores_setting_is_refused_when_the_store_is_used(url, name):
    with pytest.raises(UsageError, match=f"{name} is not supported"):
        list_files(url, Settings({name: "x"}))


def test_jobs_refuse_java_classes(tmp_path):
    with pytest.raises(UsageError, match=r"mapred\.partitioner\.class is not supported"):
        copying_job().run(tmp_path, conf={"mapred.partitioner.class": "com.example.Mine"})
    for command in ["streaming", "-input", "a", "-output", "b"], ["wordcount", "a", "b"]:
        done = thresher(command[0], "-D", "mapreduce.job.map.class=com.example.Mine", *command[1:], cwd=tmp_path)
        assert "mapreduce.job.map.class is not supported" in done.stderr


@pytest.mark.parametrize(
    ("path", "location"),
    [
        ("/a/../b/", "hdfs://main:8020/b"),
        ("a", "hdfs://main:8020/user/ann/a"),
        ("hdfs:/a", "hdfs://main:8020/a"),
        ("hdfs:///a", "hdfs://main:8020/a"),
        ("hdfs://other/a", "hdfs://other/a"),
        ("file:/a", "/a"),
    ],
)
def test_where_a_path_leads(monkeypatch, path, location):
    monkeypatch.setenv("HADOOP_USER_NAME", "ann")
    assert locate(DefaultStore(Settings({"fs.default.name": "hdfs://main:8020/"})).qualify(path)) == location


@pytest.mark.parametrize("path", ["hdfs:/user/me/out", "s3a:/bucket/out", "maprfs:/out"])
def test_a_scheme_with_one_slash_makes_no_local_folder(tmp_path, path):
    done = thresher("wordcount", "-", path, cwd=tmp_path, input="a")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])


def test_each_front_door_follows_the_default_store(tmp_path, monkeypatch):
    """fsspec's `local://` stands for a remote store, whose working folder is not the current one."""
    values = {"fs.defaultFS": "local://", "mapreduce.job.working.dir": make_files(tmp_path / "far", {"in": "a\n"})}
    flags = [f"-D{name}={value}" for name, value in values.items()]
    monkeypatch.chdir(make_files(tmp_path / "near", {"in": "wrong\n"}))
    with SparkContext("local[1]", conf=SparkConf().setAll((f"spark.hadoop.{k}", v) for k, v in values.items())) as sc:
        sc.textFile("in,in", 1).coalesce(1).saveAsTextFile("rdd")
    copying_job().run("in", "job", conf=values)
    thresher("streaming", *flags, "-input", "in", "-output", "streaming", "-mapper", "cat", check=True)
    thresher("wordcount", *flags, "in", "-", "ready", input="b", check=True)
    parts = {name.partition("/")[0]: data for name, data in read_folder(tmp_path / "far").items() if "part" in name}
    assert parts == {"rdd": b"a\na\n", "job": b"0\ta\n", "streaming": b"a\t\n", "ready": b"a\t1\nb\t1\n"}


@pytest.mark.parametrize("mask", ["027", "u=rwx,g=rx,o="])
def test_local_output_takes_hadoops_umask(tmp_path, mask):
    commit_files(f"{tmp_path}/out", {"day=1/part": b"x"}, Settings({"fs.permissions.umask-mode": mask}))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"out": 0o750, "day=1": 0o750, "part": 0o640, "_SUCCESS": 0o640}


def test_a_sessions_settings_for_stores_take_effect(tmp_path):
    with SparkSession.builder.master("local[1]").getOrCreate() as spark:
        spark.conf.set("fs.permissions.umask-mode", "077")
        spark.sparkContext.range(1).saveAsTextFile(tmp_path / "out")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
