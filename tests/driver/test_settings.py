import re

import pytest
from support import ROOT

from thresher import _settings
from thresher._settings import Cluster, Settings
from thresher.errors import UsageError


def test_the_manual_has_every_setting_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    rows = dict(re.findall(r"^\| `((?:spark|thresher)\.[\w.]+)` \| ?(.*?) \|", page, re.MULTILINE))
    assert {name for name in rows if name.startswith("thresher.")} <= _settings._KNOWN.keys() <= rows.keys()
    for name, setting in _settings._KNOWN.items():
        if setting.default is not None and name != "spark.app.name":
            assert setting.parse(rows[name].strip("`")) == setting.default, name


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("thresher.memory", " 1.5GB ", 3 << 29),
        ("thresher.memory", "64MiB", 64 << 20),
        ("thresher.lift", "False", False),
        ("thresher.encoding", "Latin1", "iso8859-1"),
        ("spark.network.timeout", "30", 30),
        ("spark.network.timeout", "2min", 120),
        ("spark.locality.wait", "500", 0.5),
    ],
)
def test_values_are_read_as_spark_reads_them(name, text, value):
    assert Settings({name: text}).parsed[name] == value


@pytest.mark.parametrize(
    ("master", "cluster"),
    [
        ("local", Cluster(True, 1)),
        ("local[*]", Cluster(True)),
        ("local[ 4, 2 ]", Cluster(True, 4, 2)),
        ("ray", Cluster(False)),
        ("ray[head:6379]", Cluster(False, address="head:6379")),
    ],
)
def test_masters(master, cluster):
    assert Settings({"spark.master": master}).cluster == cluster


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("spark.master", text) for text in ("yarn", "local[0]", "local[2", "local[2,]", "local[]", "ray[]")),
        *(("thresher.memory", text) for text in ("", "0", "-1g", "lots", "9" * 400)),
        ("thresher.encoding", "base64"),
        ("thresher.skipBadRecords", "-1"),
        ("thresher.lift", "yes"),
        ("spark.task.maxFailures", "0"),
        ("spark.network.timeout", "3 weeks"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, text):
    with pytest.raises(UsageError, match=f"bad value .* for {name}: expected"):
        Settings({name: text})


def test_a_mistyped_name_is_refused_and_another_tools_is_kept():
    with pytest.raises(UsageError, match=r"did you mean thresher\.memory\?"):
        Settings({"thresher.memroy": "1g"})
    assert Settings({"spark.executor.memory": "8g"}).values == {"spark.executor.memory": "8g"}


def test_a_program_beats_conf_and_a_flag_beats_the_program(monkeypatch):
    monkeypatch.setattr(_settings, "command_line_defaults", {"a": "conf", "b": "conf", "c": "conf"})
    monkeypatch.setattr(_settings, "command_line_flags", {"c": "flag"})
    assert Settings.for_program({"b": "program", "c": "program"}).values == {"a": "conf", "b": "program", "c": "flag"}
