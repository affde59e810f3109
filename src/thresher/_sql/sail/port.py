"""Keeping Sail's port to ourselves.

Sail listens on TCP with no authentication and runs the functions that it is sent, so no other user may ever reach it.
It is started on an address that nothing can connect to. Its socket is then moved to loopback behind a filter that drops
every packet but those of a connection which we are making. The client reaches it through a Unix socket in a private
folder, and a relay.
"""

import ctypes
import socket
import struct
import threading
from contextlib import suppress

# Loopback's broadcast address: a socket can listen on it, but Linux refuses to connect to it.
UNREACHABLE = "127.255.255.255"
LOOPBACK = "127.0.0.1"

# Classic BPF, which Linux runs on each TCP segment for the socket. A load at `_IP_HEADER` + N reads the IP header.
_SO_ATTACH_FILTER = 26
_LOAD_32, _LOAD_16, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x28, 0x15, 0x06
_IP_HEADER = -0x100000 & 0xFFFFFFFF
_DROP, _ACCEPT = (_RETURN, 0, 0, 0), (_RETURN, 0, 0, 0xFFFFFFFF)
_RELAY_BYTES = 1 << 20


def _admit_only(listener: socket.socket, source: tuple[str, int] | None) -> None:
    """Connections that are already made keep the filter that they were made under."""
    program = [_DROP]
    if source:
        address = int.from_bytes(socket.inet_aton(source[0]))
        from_port = [(_LOAD_16, 0, 0, 0), (_JUMP_IF_EQUAL, 0, 3, source[1])]
        from_address = [(_LOAD_32, 0, 0, _IP_HEADER + 12), (_JUMP_IF_EQUAL, 0, 1, address)]
        program = [*from_port, *from_address, _ACCEPT, _DROP]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))


def move_to_loopback(listener: socket.socket) -> None:
    """Call it while Sail is suspended, or Sail would see the socket close."""
    _admit_only(listener, None)
    listener.shutdown(socket.SHUT_RD)  # which frees it to be bound again
    listener.bind((LOOPBACK, 0))
    listener.listen()


class Relay:
    """Joins each connection to a Unix socket to a new one to Sail."""

    def __init__(self, path: str, listener: socket.socket, *, filtered: bool) -> None:
        self._listener, self._filtered = listener, filtered
        self._front = socket.socket(socket.AF_UNIX)
        self._front.setblocking(True)  # whatever default timeout the program has set
        self._front.bind(path)
        self._front.listen()
        threading.Thread(target=self._accept, name="thresher-sql-relay", daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._front.shutdown(socket.SHUT_RDWR)
        self._front.close()
        self._listener.close()

    def _accept(self) -> None:
        while True:
            try:
                client = self._front.accept()[0]
            except OSError:
                return
            client.setblocking(True)
            try:
                server = self._connect()
            except OSError:
                client.close()
                continue
            threading.Thread(target=_join, args=(client, server), name="thresher-sql-relay", daemon=True).start()

    def _connect(self) -> socket.socket:
        server = socket.socket()
        try:
            server.setblocking(True)
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.bind((LOOPBACK, 0))  # nobody else can send from this port while we hold it
            if self._filtered:
                _admit_only(self._listener, server.getsockname())
            try:
                server.connect(self._listener.getsockname())
                server.recv(1, socket.MSG_PEEK)  # an HTTP/2 server speaks first, once it has accepted
            finally:
                if self._filtered:
                    _admit_only(self._listener, None)
        except OSError:
            server.close()
            raise
        return server


def _join(client: socket.socket, server: socket.socket) -> None:
    with client, server:
        (requests := threading.Thread(target=_copy, args=(client, server), daemon=True)).start()
        _copy(server, client)
        requests.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    buffer = memoryview(bytearray(_RELAY_BYTES))
    with suppress(OSError):
        while count := source.recv_into(buffer):
            target.sendall(buffer[:count])
    for end in source, target:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
