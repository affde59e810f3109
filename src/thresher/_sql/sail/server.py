"""Starting and stopping Sail, in a process of its own on the driver's machine."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from thresher._backends import machine
from thresher._driver import Driver
from thresher._sigpipe import sigpipe_blocked
from thresher._sql.sail import port
from thresher._task.nodes import working_folder
from thresher.errors import ThresherError, UsageError

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; from thresher._sql.sail.process import main; "
    "main(int(sys.argv[1]), sys.argv[2])"
)
_FOR_EVER = str(10**9)


class Server:
    """It starts loading at once. `connect` waits for it."""

    def __init__(self, driver: Driver) -> None:
        settings = driver.settings
        self._filtered = sys.platform == "linux"
        if not self._filtered and not settings.sql_open_port:
            raise UsageError(
                "DataFrame queries run in Sail, whose port can be closed to this machine's other users only on Linux. "
                "Whoever reaches it can run code as you; if the machine is yours alone, set thresher.sql.openPort=true"
            )
        self._driver = driver
        self._scratch = machine.Scratch(settings)
        self.folder = self._scratch.path
        self._control, theirs = socket.socketpair()
        self._relay: port.Relay | None = None
        self._told: object = None
        self._telling = threading.Lock()
        cores = machine.usable_cores() if driver.remote else driver.slots
        # Variables of the user's own could start a cluster, with more ports, or send telemetry.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SAIL_")} | {
            "RUST_LOG": "off",
            "PYTHONHASHSEED": "0",
            "SAIL_EXECUTION__DEFAULT_PARALLELISM": str(settings.sql_parallelism),
            "SAIL_RUNTIME__MEMORY_POOL__TYPE": "fair",
            "SAIL_RUNTIME__MEMORY_POOL__FAIR__MAX_SIZE": str(machine.task_memory(settings, cores) * cores),
            "SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([self.folder], ensure_ascii=False),
            "SAIL_RUNTIME__TEMPORARY_FILES__MAX_SIZE": str(1 << 60),
            "SAIL_SPARK__SESSION_TIMEOUT_SECS": _FOR_EVER,
        }
        address = port.UNREACHABLE if self._filtered else port.LOOPBACK
        with theirs:
            for end in self._control, theirs:
                end.setblocking(True)  # whatever default timeout the program has set
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno()), address, *map(str, sys.path)],
                env=environment | settings.executor_env,
                stdin=subprocess.DEVNULL,
                stdout=2,  # as for tasks, what a UDF prints is no part of the program's results
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        driver.listeners.append(lambda event: self.stop() if event["event"] == "app_ended" else None)

    def connect(self) -> str:
        """The address for gRPC."""
        descriptors = socket.recv_fds(self._control, 1, 1)[1]
        if not descriptors:
            raise ThresherError("Sail could not start")
        listener = socket.socket(fileno=descriptors[0])
        os.set_inheritable(descriptors[0], False)
        if self._filtered:
            os.kill(self._process.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            port.move_to_loopback(listener)
            os.kill(self._process.pid, signal.SIGCONT)
        listener.setblocking(False)  # the flag is shared with Sail, and a default timeout would have changed it
        # A socket's path has at most about 100 bytes, and the folder's may be longer.
        self._folder_descriptor = os.open(self.folder, os.O_RDONLY)
        folder = f"/proc/self/fd/{self._folder_descriptor}" if sys.platform == "linux" else self.folder
        with sigpipe_blocked():
            self._relay = port.Relay(f"{folder}/sail.socket", listener, filtered=self._filtered)
        return f"unix:{folder}/sail.socket"

    def prepare(self) -> None:
        """Call it before each query, so that UDFs import what the driver would."""
        state = list(sys.path), self._driver.files_dir, working_folder() or os.sep
        with self._telling, suppress(OSError), sigpipe_blocked():
            if state != self._told:
                self._control.sendall(pickle.dumps(state))
                self._control.recv(1)
                self._told = state

    def death(self) -> str | None:
        """How Sail ended, if it has."""
        try:
            status = self._process.wait(0.2)
        except subprocess.TimeoutExpired:
            return None
        return f"exited with status {status}" if status >= 0 else f"was killed by {signal.Signals(-status).name}"

    def stop(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        if self._relay:
            self._relay.close()
            os.close(self._folder_descriptor)
        self._control.close()
        self._scratch.delete()
