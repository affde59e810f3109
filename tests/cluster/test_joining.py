"""What is said when there is no cluster to join."""

import socket
import subprocess
import sys

import pytest
from support import thresher
from support.ray_cluster import loopback_environment


@pytest.fixture
def unanswered():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.cluster
@pytest.mark.parametrize("named_by", ["master", "variable", "a head that has crashed"])
def test_an_address_without_a_cluster(tmp_path, unanswered, named_by):
    environment = loopback_environment(tmp_path)
    if named_by == "variable":
        environment["RAY_ADDRESS"] = unanswered
    elif named_by != "master":
        (tmp_path / "ray").mkdir()
        (tmp_path / "ray/ray_current_cluster").write_text(unanswered)
    done = alone(f"ray[{unanswered}]" if named_by == "master" else "ray", environment)
    assert done.returncode == 1
    assert done.stderr.endswith(f"there is no Ray cluster at {unanswered}: Connection refused\n")


@pytest.mark.cluster
def test_no_cluster_is_started_when_there_is_none(tmp_path):
    done = alone("ray", loopback_environment(tmp_path))
    assert done.returncode == 1
    assert "there is no Ray cluster on this machine; start one with `ray start --head`" in done.stderr


@pytest.mark.cluster
@pytest.mark.parametrize(("address", "message"), [("ray://127.0.0.1:1", "Ray Client"), ("head", "expected HOST:PORT")])
def test_an_address_of_another_kind(tmp_path, address, message):
    done = thresher("wordcount", "--master", f"ray[{address}]", __file__, "-", env=loopback_environment(tmp_path))
    assert done.returncode == 2
    assert message in done.stderr


def test_the_missing_extra_is_named():
    program = "import sys; sys.modules['ray'] = None; from thresher import SparkContext; SparkContext('ray')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "the master ray needs the [ray] extra" in done.stderr and "pip install" in done.stderr


def alone(master, environment):
    """Runs a job where no other process can be seen, as Ray also looks among them for a cluster."""
    command = [sys.executable, "-m", "thresher", "wordcount", "--master", master, __file__, "-"]
    hidden = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    return subprocess.run([*hidden, *command], env=environment, capture_output=True, text=True, timeout=60)
