"""Runs a command and adopts its orphans, so that this process lives exactly as long as any of them does.

usage: keeper.py DESCRIPTOR COMMAND...   The command's pid, and later its exit code, are written to the descriptor.
"""

import ctypes
import os
import resource
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36

report, *command = sys.argv[1:]
os.set_inheritable(int(report), False)
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
# A shell starts background jobs with Ctrl-C ignored, and the tests may be one.
driver = os.posix_spawnp(command[0], command, os.environ, setsid=True, setsigdef=[signal.SIGINT])
os.write(int(report), b"%d" % driver)
while True:
    try:
        pid, status = os.wait()
    except ChildProcessError:
        break
    if pid == driver:
        os.write(int(report), b"%d" % os.waitstatus_to_exitcode(status))
