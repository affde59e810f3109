"""Loaded by every Python process of a watched run. It pauses before each file operation that matters.

The engine is not patched and has no switches for tests: Python's audit events say what it is about to do.
"""

import _socket
import os
import sys

_TEST, _ROOT = "\0" + os.environ["WATCH_SOCKET"], os.environ["WATCH_ROOT"]
_fsync = os.fsync


def pause(phase, path):
    """Returns once the test hangs up, or raises the error whose number it sends."""
    answer = b""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        connection.connect(_TEST)
        connection.send(f"{phase} {os.getpid()} {path}".encode())
        answer = connection.recv(1)
    except ConnectionError:
        pass
    finally:
        connection.close()
    if answer:
        raise OSError(answer[0], os.strerror(answer[0]))


def phase_of_open(path, flags):
    writes = flags & (os.O_WRONLY | os.O_RDWR)
    if path.endswith(".blocks"):
        return "store" if writes else "fetch"
    if path.startswith(f"{_ROOT}/input/"):
        return "read"
    if "/attempts/" in path:
        return "write"
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        return "spill"
    return "create" if writes else None


def audit(event, arguments):
    if event in ("open", "os.mkdir", "os.rename", "shutil.rmtree") and not isinstance(arguments[0], int):
        path = os.fsdecode(arguments[0])
        phase = phase_of_open(path, arguments[2]) if event == "open" else event.partition(".")[2]
        if phase and path.startswith(_ROOT) and not path.startswith(f"{_ROOT}/state"):
            pause(phase, path)
    elif event == "os.remove" and os.fsdecode(arguments[0]).startswith(f"{_ROOT}/results/"):
        pause("remove", os.fsdecode(arguments[0]))
    elif event == "http.client.send" and isinstance(arguments[1], bytes) and b" HTTP/1.1\r\n" in arguments[1][:2000]:
        pause("request", arguments[1].split(b" ")[1].decode())
    elif event == "watch.pause":
        pause(*arguments)


def fsync(descriptor):
    pause("sync", os.readlink(f"/proc/self/fd/{descriptor}"))
    _fsync(descriptor)


os.fsync = fsync
sys.addaudithook(audit)
