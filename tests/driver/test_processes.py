"""Starting and stopping: what a run loads, starts and leaves."""

import json
import os
import resource
import signal
import subprocess
import sys
import textwrap

import pytest
from support import ROOT, thresher

from thresher._backends.machine import Scratch, cpu_limits, memory_limits
from thresher._settings import Settings


@pytest.fixture
def script(tmp_path):
    def write(body):
        start = "import os, signal, sys, time\nfrom thresher import SparkContext\n"
        (path := tmp_path / "script.py").write_text(start + textwrap.dedent(body))
        return path

    return write


def test_a_small_job_loads_no_heavy_library(script):
    body = """
        sc = SparkContext()
        pairs = sc.range(4).map(lambda n: (n, n)).reduceByKey(max)
        print(*sys.modules, *pairs.flatMap(lambda _: list(sys.modules)).collect())
    """
    loaded = set(thresher("submit", script(body)).stdout.split())
    heavy = {"asyncio", "fsspec", "numpy", "pyarrow", "ray", "rich", "starlette", "uvicorn", "yaml"}
    assert "thresher._task.worker" in loaded and not loaded & heavy


def test_many_slots_start_workers_only_as_they_are_needed(script, tmp_path):
    body = f"""
        import psutil

        def meet(_):
            open(f"{tmp_path}/{{os.getpid()}}.here", "w").close()
            while sum(name.endswith(".here") for name in os.listdir("{tmp_path}")) < 20:
                time.sleep(0.05)

        sc = SparkContext("local[400]")
        sc.range(20, numSlices=20).foreach(meet)
        print(sc.defaultParallelism, len(psutil.Process().children(recursive=True)))
    """
    assert thresher("submit", script(body)).stdout == "400 21\n"


def test_more_slots_than_open_files_allow_are_refused():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    run = thresher("submit", "--master", "local[500]", ROOT / "benchmarks/small/ten_records.py", preexec_fn=limit)
    assert run.returncode == 2 and "500 workers need 1,064 open files, and 256 are allowed" in run.stderr


def test_sigterm_ends_a_program_that_catches_everything(script, tmp_path):
    body = """
        sc = SparkContext()
        driver = os.getpid()
        while True:
            try:
                sc.range(1, numSlices=1).foreach(lambda _: (os.kill(driver, signal.SIGTERM), time.sleep(600)))
            except BaseException:
                time.sleep(0.1)
    """
    run = thresher("submit", "--conf", f"spark.local.dir={tmp_path / 'scratch'}", script(body))
    assert run.returncode == 128 + signal.SIGTERM


def test_a_suspended_driver_blames_no_worker(script):
    body = """
        from thresher import TaskContext

        def suspend_driver(_, driver=os.getpid()):
            if not (attempt := TaskContext.get().attemptNumber()):
                time.sleep(0.1)
                os.kill(driver, signal.SIGSTOP)
                time.sleep(3)
                os.kill(driver, signal.SIGCONT)
                time.sleep(0.2)
            return attempt

        print(SparkContext().range(1, numSlices=1).map(suspend_driver).collect())
    """
    assert thresher("submit", "--conf", "spark.network.timeout=2500ms", script(body)).stdout == "[0]\n"


def test_a_forked_child_neither_uses_nor_stops_its_parents_workers(script):
    body = """
        sc = SparkContext()
        sc.range(3).count()
        if not os.fork():
            sc.range(3).count()
        os.wait()
        print(sc.range(3).count())
    """
    run = thresher("submit", script(body))
    assert run.stdout == "3\n" and "cannot be run from a forked process" in run.stderr


def test_a_plain_script_needs_no_guard(script):
    run = subprocess.run([sys.executable, script("print(SparkContext().range(5).sum())")], capture_output=True)
    assert (run.stdout, run.stderr) == (b"10\n", b"")


def test_a_sweep_takes_only_dead_runs(tmp_path):
    settings = Settings({"spark.local.dir": str(tmp_path)})
    living = Scratch(settings)
    code = f"from {Scratch.__module__} import Scratch, Settings; Scratch(Settings({json.dumps(settings.values)}))"
    subprocess.run([sys.executable, "-c", code], check=True)
    (tmp_path / "unrelated").mkdir()
    assert len(os.listdir(tmp_path)) == 3
    living.sweep()
    assert sorted(os.listdir(tmp_path)) == [os.path.basename(living.path), "unrelated"]
    living.delete()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/a/b\n",
            {"a/memory.max": "1000\n", "a/b/memory.max": "max\n", "cpu.max": "max 10\n", "a/b/cpu.max": "25 10\n"},
        ),
        (
            "5:cpu,cpuacct:/c\n4:memory:/a\n",
            {
                "memory/a/memory.limit_in_bytes": "1000\n",
                "c/memory.max": "5\n",
                "cpu/cpu.cfs_quota_us": "-1\n",
                "cpu/cpu.cfs_period_us": "10\n",
                "cpu/c/cpu.cfs_quota_us": "30\n",
                "cpu/c/cpu.cfs_period_us": "10\n",
            },
        ),
    ],
)
def test_a_control_groups_limit_is_found_in_either_layout(tmp_path, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(memory_limits(str(tmp_path / "membership"), str(tmp_path))) == [1000]
    assert list(cpu_limits(str(tmp_path / "membership"), str(tmp_path))) == [3]
