"""Hadoop's XML files, and the order in which its properties override each other."""

import getpass

import pytest
from support.storage import make_files

from thresher._properties.files import read_files
from thresher._settings import Settings
from thresher.errors import UsageError


def xml(body):
    return f"<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>"


def test_every_form_of_a_property(tmp_path):
    main = """
        <property><name> mapred.reduce.tasks
            </name><value> 2</value><description>old name</description></property>
        <property name="short" value="form"/>
        <property name="kept" value="first"/>
        <property><name>kept</name><value/></property>
        <!-- <property name="comment" value="1"/> -->
        <xi:include href="more/near.xml"><xi:fallback><property name="unused" value="1"/></xi:fallback></xi:include>
        <xi:include href="absent.xml"><xi:fallback><property name="fallback" value="1"/></xi:fallback></xi:include>
        <configuration><property name="nested" value="é"/></configuration>
        <property name="locked" value="no"/>"""
    files = {
        "main.xml": "\ufeff" + xml(main).replace("\n", "\r\n"),
        "more/near.xml": xml("<xi:include href='far.xml'/>"),
        "more/far.xml": xml("<property><name>locked</name><value>yes</value><final>true</final></property>"),
        "later.xml": xml("<property name='locked' value='no'/><property name='short' value='later'/>"),
    }
    make_files(tmp_path, files)
    assert read_files([tmp_path / "main.xml", tmp_path / "later.xml"]) == {
        "mapreduce.job.reduces": " 2",
        "short": "later",
        "kept": "first",
        "locked": "yes",
        "fallback": "1",
        "nested": "é",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xml("<xi:include href='absent.xml'/>"), r"cannot read .*absent\.xml"),
        (xml("<xi:include href='a.xml'/>"), r"a\.xml includes itself"),
        ("<configuration>", r"cannot read .*a\.xml: no element found: line 1"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read_files([make_files(tmp_path, {"a.xml": text}) / "a.xml"])


def test_settings_lie_over_the_site_files_and_references_see_both(tmp_path, monkeypatch):
    site = {"fs.a": "site", "fs.b": "site", "fs.c": "${fs.b}/${user.name}/${env.PLACE}"}
    make_files(
        tmp_path, {"core-site.xml": xml("".join(f"<property name='{k}' value='{v}'/>" for k, v in site.items()))}
    )
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("PLACE", "here")
    given = {"spark.hadoop.fs.b": "prefixed", "fs.b": "bare", "mapred.output.compress": "true"}
    expected = {"fs.a": "site", "fs.b": "prefixed", "fs.c": f"prefixed/{getpass.getuser()}/here"}
    assert Settings.for_program(given).hadoop == expected  # PySpark passes on no job property without the prefix
    assert Settings.for_program(given, is_job=True).hadoop.flag("mapreduce.output.fileoutputformat.compress", False)
