"""Sweeps take what dead runs left, and nothing of a live one's, whether or not locks can be seen."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import wait_for

from thresher import _ownership
from thresher._backends.machine import Scratch
from thresher._settings import Settings
from thresher._storage.commit import Existing
from thresher._storage.local_commit import LocalCommit


def scratch(parent):
    made = Scratch(Settings({"spark.local.dir": str(parent)}))
    made.sweep()
    return Path(made.path), made.delete


def staging(parent):
    commit = LocalCommit(f"{parent}/out")
    commit.begin(Existing.REFUSE, print)
    return Path(commit.shared_folder), commit.discard


@pytest.fixture(params=[scratch, staging])
def start(request, tmp_path):
    """Makes a run's folder, which sweeps those beside it."""

    def start():
        path, delete = request.param(tmp_path)
        request.addfinalizer(delete)
        return path

    return start


def move_to_another_host(monkeypatch):
    monkeypatch.setattr(_ownership, "_host", lambda: "0a0b0c0d")
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    monkeypatch.setattr(os, "kill", lambda *_: (_ for _ in ()).throw(ProcessLookupError()))


def test_another_hosts_run_is_left_alone_for_as_long_as_it_renews_its_folder(start, monkeypatch):
    monkeypatch.setattr(_ownership, "LEASE_SECONDS", 0.06)
    live = start()
    os.utime(live, (0, 0))
    wait_for(lambda: live.stat().st_mtime)
    move_to_another_host(monkeypatch)
    start()
    assert live.exists()


def test_another_hosts_folder_is_swept_once_it_is_no_longer_renewed(start, monkeypatch):
    dead = Path(f"{str(start())[:-24]}{1:024x}")
    dead.mkdir()
    start()
    assert dead.exists()
    os.utime(dead, (0, dead.stat().st_mtime - _ownership.ABANDONED_SECONDS - 60))
    start()
    assert not dead.exists()


def test_a_run_that_has_been_suspended_for_long_is_saved_by_its_lock(start):
    os.utime(live := start(), (0, 0))
    start()
    assert live.exists()


def test_a_disk_without_locks_tells_this_hosts_live_runs_from_its_dead(start, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    code = "from thresher._ownership import new_token; print(new_token(), end='')"
    token = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    monkeypatch.setattr(fcntl, "flock", unsupported)
    live = start()
    (dead := Path(str(live)[:-24] + token)).mkdir()
    start()
    assert live.exists() and not dead.exists()
