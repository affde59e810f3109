"""Commits one output after another, each in a process that gets SIGKILL a step later than the last.

A step is anything that opens, makes, renames or removes a file, or sends to a server. It prints the outputs.
"""

import itertools
import os
import signal
import sys

from support.storage import DEFAULTS, DOOMED, NEW, OLD, commit_files
from thresher._storage.commit import Existing
from thresher._storage.factory import store_of
from thresher._storage.remote import base

STEPS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "fcntl.flock", "http.client.send"}


def die_at(moment):
    steps = itertools.count()

    def hook(event, _):
        if event in STEPS and next(steps) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def main(location, stride, existing):
    """Unless `existing` refuses it, each output is first made of `OLD`, and then gets `NEW`."""
    existing = Existing[existing]
    files = DOOMED if existing.refuses else NEW
    # Whatever is loaded on first use is loaded now, and so is not counted as steps.
    commit_files(f"{location}/first/out", DOOMED)
    if not existing.refuses:
        commit_files(f"{location}/first/out", NEW, existing=existing)
    base._connect.cache_clear()
    for moment in itertools.count(0, int(stride)):
        output = f"{location}/{moment}/out"
        if not existing.refuses:
            commit_files(output, OLD)
        if not (child := os.fork()):
            store_of(output, DEFAULTS).entry(output)
            die_at(moment)
            commit_files(output, files, existing=existing)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        print(output, flush=True)
        if not status:
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
