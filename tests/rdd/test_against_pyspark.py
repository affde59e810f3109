"""Thresher against real PySpark, which is started once: names, random chains, corner cases and its own examples."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from support import PEERS_PYTHON, ROOT, TOOLS, cases, thresher
from support.spark import SPARK_ENVIRONMENT

pytestmark = [pytest.mark.oracle, pytest.mark.timeout(cases(900, 7200))]

OBSERVE = Path(__file__).parent / "programs" / "observe.py"
FIRST_SEED, CHAINS = int(os.environ.get("THRESHER_SEED", 0)), cases(16, 500)
REFUSED = re.compile(r"HadoopDataset|toDF|barrier|withResources")


@pytest.fixture(scope="module")
def package():
    (path,) = TOOLS.glob("peers/lib/*/site-packages/pyspark")
    return path


@pytest.fixture(scope="module")
def examples(package):
    return package / "examples" / "src" / "main" / "python"


@pytest.fixture(scope="module")
def repeatable(package, examples):
    """The command lines of the examples that print the same every time."""
    data = package / "data"
    arguments = {
        "wordcount": [examples / "wordcount.py"],
        "sort": [data / "graphx" / "followers.txt"],
        "pagerank": [data / "mllib" / "pagerank_data.txt", 3],
        "kmeans": [data / "mllib" / "kmeans_data.txt", 2, 0.1],
        "als": [10, 20, 3, 2, 2],
    }
    return {name: list(map(str, [examples / f"{name}.py", *rest])) for name, rest in arguments.items()}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory, repeatable):
    folder = tmp_path_factory.mktemp("pyspark")
    command = [PEERS_PYTHON, OBSERVE, folder, str(FIRST_SEED), str(CHAINS), json.dumps(repeatable)]
    done = subprocess.run(
        command,
        env=os.environ | SPARK_ENVIRONMENT | {"PYTHONPATH": str(OBSERVE.parent)},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return json.loads((folder / "seen.json").read_text()) | {"folder": folder}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("thresher")
    done = thresher("submit", OBSERVE, folder, FIRST_SEED, CHAINS, "{}", timeout=None)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "seen.json").read_text())


def test_every_name_is_there_with_the_same_arguments(ours, theirs):
    assert theirs["names"].keys() <= ours["names"].keys()
    working = {name: arguments for name, arguments in theirs["names"].items() if not REFUSED.search(name)}
    assert {name: ours["names"][name] for name in working} == working
    assert len([name for name in working if not name.startswith(("StatusTracker", "AccumulatorParam"))]) >= 200


def test_the_migration_page_lists_every_name(theirs):
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "pyspark.md").read_text()))))
    assert {name.partition(".")[2] for name in theirs["names"]} <= listed


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + CHAINS))
def test_a_random_chain(ours, theirs, seed):
    assert ours["chains"][str(seed)] == theirs["chains"][str(seed)]


def test_corner_cases(ours, theirs):
    assert len(theirs["values"]) > 25
    assert ours["values"] == theirs["values"]


def test_an_except_clause_that_catches_their_error_catches_ours(ours, theirs):
    assert len(theirs["errors"]) > 25
    assert {name: set(classes) - set(ours["errors"][name]) for name, classes in theirs["errors"].items()} == {
        name: set() for name in theirs["errors"]
    }


def test_their_pickle_files_can_be_read(theirs, sc):
    *texts, row, (key, group) = sc.pickleFile(theirs["folder"] / "pickles" / "out", 5).collect()
    assert texts == [f"{n:0300}" for n in range(2000)]
    assert (row, row.name, key, list(group)) == (("Ada",), "Ada", "key", [1, 2])


def run_example(*command, master="local[2]"):
    done = thresher("submit", "--master", master, *command)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["wordcount", "sort", "pagerank", "kmeans", "als"])
def test_a_repeatable_example_prints_the_same(theirs, repeatable, name):
    assert run_example(*repeatable[name]) == theirs["examples"][name] != ""


def test_the_pi_example(examples):
    assert float(run_example(examples / "pi.py").split()[-1]) == pytest.approx(3.1416, abs=0.03)


def test_the_logistic_regression_example(examples, tmp_path):
    """Its first weights are random, and its gradient has the sign of each label times each feature."""
    (data := tmp_path / "points").write_text("1 1 0 0 0 0 0 0 0 0 0\n-1 0 1 0 0 0 0 0 0 0 0\n" * 20)
    output = run_example(examples / "logistic_regression.py", data, 3)
    first, last = ([float(weight) for weight in text.split()] for text in re.findall(r"\[(.*?)\]", output, re.DOTALL))
    assert last[0] > 3 > -3 > last[1]
    assert last[2:] == pytest.approx(first[2:], abs=1e-4)


def test_the_transitive_closure_example(examples):
    draw, edges = random.Random(42).randrange, set()
    while len(edges) < 200:
        source, target = draw(100), draw(100)
        edges |= {(source, target)} if source != target else set()
    paths = set(edges)
    while longer := {(a, d) for a, b in edges for c, d in paths if b == c} - paths:
        paths |= longer
    # Without a default, each round doubles the partitions, in Spark too.
    output = run_example("--conf", "spark.default.parallelism=4", examples / "transitive_closure.py")
    assert output == f"TC has {len(paths)} edges\n"


def test_the_status_example(examples):
    output = run_example(examples / "status_api_demo.py", master="local[10]")
    assert "Job 0 status:  RUNNING" in output
    assert re.search(r"Stage \d+: 10 tasks total \([1-9]\d* active", output)
    assert output.endswith(f"Job results are: {[(n, 1) for n in range(10)]}\n")


def test_each_reads_the_hadoop_files_that_both_have_written(tmp_path):
    program = OBSERVE.with_name("hadoop_files.py")
    thresher("submit", program, "ours", cwd=tmp_path, check=True)
    command, environment = (
        [PEERS_PYTHON, program, "theirs", "ours"],
        os.environ | SPARK_ENVIRONMENT | {"PYTHONPATH": str(OBSERVE.parent)},
    )
    theirs = json.loads(subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, check=True).stdout)
    ours = json.loads(thresher("submit", program, "again", "theirs", cwd=tmp_path, check=True).stdout)
    assert len(theirs["theirs"]) > 15
    assert ours["again"] == ours["theirs"] == theirs["ours"] == theirs["theirs"]
    for part in "written", "formats", "java":
        assert ours[part] == theirs[part]
