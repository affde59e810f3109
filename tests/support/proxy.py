"""An unreliable network in front of a test's own server."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """Forwards connections to `url`. After `limit` bytes of an answer it hangs up, or with `stall` goes silent."""

    def __init__(self, url, limit, stall=False):
        self._target, self._limit, self._stall = ("127.0.0.1", urlsplit(url).port), limit, stall
        self._sockets = [socket.create_server(("127.0.0.1", 0))]
        self.url = f"http://127.0.0.1:{self._sockets[0].getsockname()[1]}"
        self.breaks = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for held in self._sockets:
            with suppress(OSError):
                held.shutdown(socket.SHUT_RDWR)
            held.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._sockets[0].accept()[0]:
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                threading.Thread(target=self._copy, args=(client, server, 1 << 60), daemon=True).start()
                threading.Thread(target=self._copy, args=(server, client, self._limit), daemon=True).start()

    def _copy(self, source, sink, left):
        with suppress(OSError):
            while left and (data := source.recv(min(left, 1 << 16))):
                sink.sendall(data)
                left -= len(data)
            self.breaks += not left
            if left or not self._stall:
                sink.shutdown(socket.SHUT_RDWR)
