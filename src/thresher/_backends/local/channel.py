"""Pickled messages over a socket, each after its length."""

import pickle
import socket
import struct
from collections import deque
from typing import Any

_LENGTH = struct.Struct("Q")
_READ_BYTES = 1 << 16


class Channel:
    """On a non-blocking socket, `send` keeps what does not fit for `flush`, and `receive` gives what has come."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._unsent: deque[memoryview] = deque()
        self._received = bytearray()

    def send(self, message: object) -> bool:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        length = _LENGTH.pack(len(data))
        self._unsent += map(memoryview, [length + data] if len(data) < _READ_BYTES else [length, data])
        return self.flush()

    def flush(self) -> bool:
        """Whether everything has been sent."""
        while self._unsent:
            try:
                sent = self.socket.send(self._unsent[0])
            except BlockingIOError:
                return False
            if rest := self._unsent.popleft()[sent:]:
                self._unsent.appendleft(rest)
        return True

    def receive(self) -> list[Any]:
        """The messages that one read completes. Raises EOFError once the other end has gone."""
        try:
            data = self.socket.recv(_READ_BYTES if len(self._received) < _READ_BYTES else 4 * _READ_BYTES)
        except BlockingIOError:
            return []
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        received, messages = self._received, []
        received += data
        while len(received) >= _LENGTH.size and len(received) >= (
            end := _LENGTH.size + _LENGTH.unpack_from(received)[0]
        ):
            with memoryview(received) as view:
                messages.append(pickle.loads(view[_LENGTH.size : end]))
            del received[:end]
        return messages
