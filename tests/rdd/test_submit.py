"""Programs as users start them: with `thresher submit`, in the REPL and in a notebook."""

import os
import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest
from jupyter_client import KernelManager
from support import thresher

START = "from pyspark import SparkConf, SparkContext, SparkFiles\nsc = SparkContext.getOrCreate()\n"


@pytest.fixture
def submit(tmp_path):
    def submit(code, *flags, arguments=(), start=START):
        (tmp_path / "app").mkdir(exist_ok=True)
        (tmp_path / "app" / "main.py").write_text(start + textwrap.dedent(code))
        return thresher("submit", *flags, "app/main.py", *arguments, cwd=tmp_path)

    return submit


def test_flags_become_settings_and_the_rest_go_to_the_script(submit, tmp_path):
    (tmp_path / "defaults.conf").write_bytes(b"\xef\xbb\xbf# mine\r\nspark.a  file\r\n\r\nspark.b = file\r\n")
    code = """
        import sys
        from pyspark.sql import SparkSession
        sc = SparkSession.builder.master("local[1]").config("spark.c", "script").getOrCreate().sparkContext
        print(sc.master, sc.appName, sc.defaultParallelism, *map(sc.getConf().get, ["spark.a", "spark.b", "spark.c"]))
        print(sys.argv[1:], __name__, sc.range(1).map(lambda _: __import__("os").environ["COLOUR"]).collect())
    """
    flags = ["--master", "local[3]", "--name=report", "--properties-file", "defaults.conf", "--conf", "spark.b=x=y"]
    flags += ["-c", "spark.c=flag", "--conf", "spark.executorEnv.COLOUR=red"]
    flags += ["--driver-memory", "4g", "--driver-java-options", "-Dx=y", "--num-executors", "8", "-v"]
    done = submit(code, *flags, arguments=["--master", "--", "-h"], start="")
    assert done.stdout == "local[3] report 3 file x=y script\n['--master', '--', '-h'] __main__ ['red']\n"
    (notice,) = done.stderr.splitlines()
    assert "ignoring --driver-memory, --num-executors, --driver-java-options, -v" in notice


def test_modules_and_files_reach_the_workers(submit, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "beside.py").write_text(
        "from pyspark import TaskContext\ndef where(_): return TaskContext.get().partitionId()"
    )
    (tmp_path / "single.py").write_text("def twice(n): return 2 * n")
    (tmp_path / "late.py").write_text("VALUE = 'late'")
    with zipfile.ZipFile(tmp_path / "library.zip", "w") as library:
        library.writestr("packaged/__init__.py", "def next_of(n): return n + 1")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "note.txt").write_text("noted")
    shutil.make_archive(tmp_path / "bundle", "gztar", tmp_path / "data")
    code = """
        numbers = sc.range(2, numSlices=2)
        print(numbers.map(beside.where).map(single.twice).map(packaged.next_of).collect())
        names = ["note.txt", "alias", "env/note.txt"]
        print(*sc.parallelize(names).map(lambda name: open(SparkFiles.get(name)).read()).collect())
        sc.addPyFile("late.py")
        print(__import__("late").VALUE, *numbers.map(lambda _: __import__("late").VALUE).collect())
    """
    flags = ["--py-files", "single.py,library.zip", "--files", "data/note.txt,data/note.txt#alias"]
    done = submit(code, *flags, "--archives", "bundle.tar.gz#env", start="import beside, packaged, single\n" + START)
    assert done.stdout == "[1, 3]\nnoted noted noted\nlate late late\n", done.stderr


def test_print_in_a_task_reaches_the_terminal(submit):
    done = submit("sc.parallelize(['from a task']).foreach(print)\nprint('from the driver')")
    assert (done.stdout, done.stderr) == ("from the driver\n", "from a task\n")


def test_a_failing_task_shows_the_users_own_code(submit):
    done = submit("sc.parallelize(['1', 'two']).map(lambda text: int(text)).sum()")
    assert done.returncode == 1
    for expected in ('main.py", line 3, in <lambda>', "int(text)", "invalid literal", "The record was 'two'"):
        assert expected in done.stderr
    assert "thresher/_" not in done.stderr


@pytest.mark.parametrize(
    ("held", "reason"),
    [("threading.Lock()", "cannot pickle"), ("open('log', 'w')", "not opened for reading"), ("sc", "SparkContext")],
)
def test_the_variable_that_cannot_be_sent_to_tasks_is_named(submit, held, reason):
    code = f"""
        import threading
        harmless, culprit = 1, {held}
        def inner(n):
            return outer(n - harmless) if n else [culprit for _ in "a"]
        def outer(n):
            return inner(n)
        sc.range(2).map(lambda n: outer(n)).count()
    """
    (line,) = submit(code).stderr.splitlines()
    assert line.startswith("thresher: main.py:10: Could not serialize object `culprit`, which inner at ")
    assert reason in line.partition("main.py:6 uses: ")[2]


def test_the_scripts_memoized_functions_reach_tasks(submit):
    code = """
        import functools
        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        class Scale:
            @functools.lru_cache(maxsize=7)
            def of(self, n):
                return n * Scale.of.cache_info().maxsize
        print(*sc.parallelize([10, 80]).map(fibonacci).map(Scale().of).collect())
    """
    done = submit(code)
    assert done.stdout == f"{55 * 7} {23416728348467685 * 7}\n", done.stderr


def test_a_record_that_is_no_pair_is_explained_unless_the_user_unpacked_it(submit):
    code = """
        words = sc.parallelize(["word"])
        for rdd in words.groupByKey(), words.map(len).reduceByKey(max), words.map(lambda w: [a for a, b in [w]]):
            try:
                rdd.count()
            except Exception as error:
                print("must be a (key, value) pair" in str(error))
    """
    assert submit(code).stdout.split() == ["True", "True", "False"]


def test_a_method_of_a_record_shows_the_users_own_code(submit):
    code = """
        class Account:
            def share(self):
                return 1 / 0
        sc.parallelize([Account()]).map(lambda account: account.share()).count()
    """
    assert 'main.py", line 6, in share\n    return 1 / 0' in submit(code).stderr


@pytest.mark.parametrize(("code", "status"), [("raise SystemExit(7)", 7), ("1 / 0", 1), ("def (", 1)])
def test_the_exit_status_is_the_scripts(submit, code, status):
    assert submit(code, start="").returncode == status


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--master", "yarn"], "bad value 'yarn' for spark.master"),
        (["--conf", "thresher.memroy=1g"], "did you mean thresher.memory?"),
        (["--conf", "spark.default.parallelism=many"], "bad value 'many' for spark.default.parallelism"),
        (["--py-files", "absent.py"], "absent.py, which does not exist"),
        (["--files", "absent.txt"], "absent.txt does not exist"),
        (["--mastr", "local"], "--mastr"),
        (["absent.py"], "cannot read the script absent.py"),
    ],
)
def test_a_mistake_is_one_line(submit, flags, message):
    done = submit("", *flags)
    (line,) = done.stderr.splitlines()
    assert done.returncode
    assert message in line


def test_the_usual_imports_work_and_the_rest_are_refused_by_name(submit):
    code = """
        import findspark
        findspark.init()
        import pyspark.sql.functions as F
        from pyspark import *
        from pyspark.context import SparkContext
        from pyspark.core.rdd import RDD
        from pyspark.errors import PythonException
        from pyspark.ml.feature import Tokenizer
        from pyspark.mllib.clustering import KMeans
        from pyspark.rdd import portable_hash
        from pyspark.serializers import MarshalSerializer
        from pyspark.sql import Row, SparkSession, SQLContext
        from pyspark.sql.types import *
        from pyspark.streaming import StreamingContext

        sc = SparkContext("local", "refusals", serializer=MarshalSerializer())
        spark, rdd = SparkSession.builder.getOrCreate(), sc.range(1)
        for call in CALLS:
            try:
                eval(call)
            except Exception as error:
                print(error)
    """
    refusals = {
        "Tokenizer()": ("pyspark.ml.feature.Tokenizer", "scikit-learn"),
        "KMeans.train(rdd, 2)": ("pyspark.mllib.clustering.KMeans.train", "scikit-learn"),
        "StreamingContext(sc, 1)": ("pyspark.streaming.StreamingContext", "batch"),
        "sc._jvm.com.example.Mine.run()": ("_jvm.com.example.Mine.run", "no JVM"),
        "sc._jsc.sc()": ("JavaSparkContext.sc", "no JVM"),
        "rdd.saveAsHadoopDataset({})": ("RDD.saveAsHadoopDataset", "saveAsHadoopFile"),
        "rdd.barrier()": ("RDD.barrier", "mapPartitions"),
    }
    done = submit(code, start=f"CALLS = {list(refusals)}\n")
    assert done.returncode == 0, done.stderr
    for line, (name, advice) in zip(done.stdout.splitlines(), refusals.values(), strict=True):
        assert line.startswith(f"{name} is not supported: ")
        assert advice in line


def test_contexts_follow_one_another_and_retry_when_asked(submit):
    code = """
        from pyspark import TaskContext
        old = sc.range(3)
        sc.stop()
        sc.stop()
        try:
            old.count()
        except Exception as error:
            print(error)
        with SparkContext("local[2,2]", conf=SparkConf().set("spark.default.parallelism", 5)) as sc:
            calls = sc.accumulator(0)
            flaky = sc.range(4, numSlices=2).map(lambda n: calls.add(1) or (n, 1 // TaskContext.get().attemptNumber()))
            print(flaky.groupByKey().glom().count(), calls.value)
    """
    assert submit(code).stdout == "this SparkContext has been stopped; make a new one, and new RDDs from it\n5 4\n"


INTERACTIVE = [
    "from thresher import SparkContext",
    "sc = SparkContext('local[2]')",
    "class Word(str): pass\n",
    "words = sc.parallelize('to be or not to be'.split(), 3).map(Word).map(lambda word: (word, 1))",
    "counts = words.reduceByKey(lambda a, b: a + b, 5)",
    "counts.map(lambda pair: 1 / 0).count()",
    "counts.keys().filter(lambda word: word == 'or').foreach(lambda word: print('task saw', word))",
    "print(counts.lookup('be'), type(counts.keys().first()) is Word)",
]


def test_the_repl(tmp_path):
    # A seed of its own, as an interpreter has that was not started by `thresher submit`.
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONHASHSEED": "77"}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-i"], input="\n".join(INTERACTIVE) + "\n", timeout=120, **options)
    assert done.stdout == "[2] True\n"
    assert "ZeroDivisionError" in done.stderr
    assert "task saw or" in done.stderr


def test_a_jupyter_kernel(tmp_path, monkeypatch):
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager.start_kernel(cwd=tmp_path)
    client = manager.blocking_client()

    def run(cell, interrupt_at=None):
        shown = []

        def show(message):
            shown.append(message["content"].get("text") or message["content"].get("evalue") or "")
            if interrupt_at and interrupt_at in shown[-1]:
                manager.interrupt_kernel()

        return client.execute_interactive(cell, output_hook=show, timeout=120)["content"]["status"], "".join(shown)

    try:
        client.start_channels()
        client.wait_for_ready(120)
        *setup, failed, printed, looked_up = map(run, INTERACTIVE)
        assert {status for status, _ in setup} == {"ok"}
        assert failed[0] == "error"
        assert "counts.map(lambda pair: 1 / 0).count()" in failed[1]
        assert "task saw or" in printed[1]
        assert looked_up == ("ok", "[2] True\n")
        sleeping = "import time; sc.range(1).foreach(lambda _: (print('asleep', flush=True), time.sleep(600)))"
        assert run(sleeping, interrupt_at="asleep\n")[0] == "error"
        assert run("print(counts.count())") == ("ok", "4\n")
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def test_the_monitors_address(submit):
    code = """
        from urllib.request import ProxyHandler, build_opener
        sc.range(3).count()
        print(sc.uiWebUrl, build_opener(ProxyHandler({})).open(sc.uiWebUrl).status)
    """
    done = submit(code, "--ui")
    url, status = done.stdout.split()
    assert url.startswith("http://127.0.0.1:")
    assert url in done.stderr
    assert status == "200"
    assert submit("print(sc.uiWebUrl)", "--conf", "spark.ui.enabled=false").stdout == "None\n"
