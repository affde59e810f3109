"""Opening the monitor's port, and serving it for one driver. Nothing here imports the web stack."""

import errno
import os
import secrets
import socket
import subprocess
import sys
import threading
from urllib.parse import quote

from thresher._events import Event
from thresher.errors import UsageError

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "THRESHER_UI_TOKEN"
_PORTS_TRIED = 16
_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_PROGRAM = "import sys; sys.path.append(sys.argv.pop()); from thresher._monitor.server import accompany; accompany()"


def listen(host: str, port: int, *, exact: bool) -> socket.socket:
    """Unless the port has to be `exact`, a taken one gives way to the next, and at last to any that is free."""
    if not 0 <= port < 1 << 16:
        raise UsageError(f"a port is a number from 0 to 65535, not {port}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in [port] if exact else [*range(port, min(port + _PORTS_TRIED, 1 << 16)), 0]:
        try:
            return socket.create_server((host, each), family=family)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
            if error.errno != errno.EADDRINUSE:
                break
    raise UsageError(f"the monitor cannot listen on {host} port {port}: {reason}")


def choose_token() -> str:
    return os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(24)


def link_to(listener: socket.socket, token: str) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={quote(os.fsencode(token), safe='')}"


class Companion:
    """A server that lasts as long as one driver, or a few seconds more if a page is open.

    It is a process of its own, so that reading a large log never holds the driver's interpreter lock. The port is
    opened here, so a request made before the server has loaded only waits.
    """

    def __init__(self, folder: str, port: int, run: str) -> None:
        with listen(LOOPBACK, port, exact=False) as listener:
            token = choose_token()
            self.url = link_to(listener, token)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(listener.fileno()), folder, run, _PACKAGE_PARENT],
                env={**os.environ, TOKEN_VARIABLE: token},  # other users can read a command line, but not this
                stdin=subprocess.PIPE,  # closed when the driver dies, however that happens
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=self._process.wait, daemon=True).start()

    def hear(self, event: Event) -> None:
        if event["event"] == "app_ended" and self._process.stdin:
            self._process.stdin.close()
