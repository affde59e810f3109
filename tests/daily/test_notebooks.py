"""Working interactively: reloading, looking at records, and the shell."""

import dataclasses
import os
import subprocess
import sys
from collections import namedtuple

import pandas
import pytest
from support import reloading, thresher
from support.notebooks import kernel

from thresher import Job, Row, SparkContext


@pytest.fixture(scope="module")
def sc():
    with SparkContext("local[1]") as context:
        yield context


def test_tasks_run_the_modules_that_the_driver_has(tmp_path):
    command = [sys.executable, "-c", reloading.PROGRAM, "local[2]"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "agreed\n", done.stderr


def test_a_module_edited_during_a_job_does_not_reach_its_later_tasks(tmp_path, monkeypatch):
    (tmp_path / "edited_midway.py").write_text("LABEL = 'old'")
    (tmp_path / "in").write_text("a\nb\nc\n")
    monkeypatch.syspath_prepend(tmp_path)
    import edited_midway

    class Editing(Job):
        def mapper(self, offset, line):
            (tmp_path / "edited_midway.py").write_text("LABEL = 'and the new'")
            yield line, edited_midway.LABEL

    result = Editing().run(tmp_path / "in", conf={"mapreduce.job.maps": 6, "spark.master": "local[1]"})
    assert dict(result.pairs) == dict.fromkeys("abc", "old")


def test_a_notebook_installs_the_names_autoreloads_and_shows_html(tmp_path):
    helper = "from pyspark import TaskContext\ndef label(_):\n    return {!r}, TaskContext.get().partitionId()\n"
    (tmp_path / "helpers.py").write_text(helper.format("first"))
    with kernel(tmp_path) as run:
        run("%load_ext autoreload\n%autoreload 2\nimport thresher\nthresher.install()")
        run("import helpers, pyspark\nfrom helpers import label\nsc = pyspark.SparkContext('local[1]')")
        cell = "print(sc.range(2, numSlices=2).map(label).collect())"
        assert run(cell)["stdout"] == "[('first', 0), ('first', 1)]\n"
        # IPython patches a function's code in the first case, and reloads the module in the second.
        for number, (word, more) in enumerate([("second", ""), ("the third", "LIMIT = 3")], 1):
            (tmp_path / "helpers.py").write_text(helper.format(word) + more)
            os.utime(tmp_path / "helpers.py", (2e9 + number,) * 2)
            assert run(cell)["stdout"] == f"[('{word}', 0), ('{word}', 1)]\n"
        shown = run("sc.parallelize([{'<b>': '<script>&'}]).show()")
    assert "<th>&lt;b&gt;</th></tr></thead><tbody><tr><td>&lt;script&gt;&amp;</td>" in shown["text/html"]
    assert "| <script>& |" in shown["text/plain"]


def test_show_lines_up_whatever_the_records_are(sc, capsys):
    sc.parallelize([{"word": "日本", "n": 1}, {"word": "a\n\x1b[2J", "more": "x" * 50}, {"unseen": 0}]).show(2, 12)
    sc.emptyRDD().show()
    assert capsys.readouterr().out.splitlines() == [
        "+------------+------+--------------+",
        "| word       | n    | more         |",
        "+------------+------+--------------+",
        "| 日本       | 1    | None         |",
        r"| a\n\x1b[2J | None | xxxxxxxxx... |",
        "+------------+------+--------------+",
        "only the first 2 of the records",
        "no records",
    ]


def test_to_pandas_takes_every_kind_of_record(sc):
    kinds = [Row("a", "b"), namedtuple("Pair", "a b"), dataclasses.make_dataclass("Pair", ["a", "b"])]
    for make in [*kinds, lambda a, b: {"a": a, "b": b}]:
        frame = sc.parallelize([make(1, "x"), make(2, "y")], 2).toPandas()
        pandas.testing.assert_frame_equal(frame, pandas.DataFrame({"a": [1, 2], "b": ["x", "y"]}))
    assert sc.parallelize([(2**60 + 1, 1), (None,)]).toPandas()["_1"].tolist() == [2**60 + 1, None]
    assert sc.parallelize([Row("a", "a")(1, 2)]).toPandas().to_dict("split")["data"] == [[1, 2]]
    assert sc.range(2).toPandas().to_dict("list") == {"value": [0, 1]}
    assert sc.emptyRDD().toPandas().empty


@pytest.mark.parametrize("ipython", [True, False])
def test_the_shell(ipython, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("" if ipython else "import sys; sys.modules['IPython'] = None")
    (tmp_path / "helpers.py").write_text("FACTOR = 7")
    typed = """import helpers, pyspark
times = lambda n: n * helpers.FACTOR
print("found", sc.range(4).map(lambda n: times(n)).sum(), sc.master, type(spark) is pyspark.sql.SparkSession)
print("in IPython", "get_ipython" in dir())
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "IPYTHONDIR": str(tmp_path)}
    done = thresher("shell", "--master", "local[1]", input=typed, cwd=tmp_path, env=environment)
    assert "found 42 local[1] True" in done.stdout and f"in IPython {ipython}" in done.stdout, done.stderr
    assert done.returncode == 0
