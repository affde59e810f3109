"""Sail's process. It also runs the UDFs of queries, and ends when its driver does."""

import os
import pickle
import socket
import sys
from contextlib import suppress
from typing import NoReturn


def main(control_descriptor: int, address: str) -> NoReturn:
    control = socket.socket(fileno=control_descriptor)
    try:
        _serve(control, address)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(0)  # without waiting for the queries that are running


def _serve(control: socket.socket, address: str) -> None:
    from pysail.spark import SparkConnectServer

    from thresher._rdd.api.refusals import refused_method
    from thresher._rdd.values.accumulators import Accumulator
    from thresher._rdd.values.task_context import SparkFiles
    from thresher._sql.frames import load_client

    load_client()
    Accumulator.add = refused_method("an accumulator in a UDF", "count with an aggregate, or use the RDD")  # type: ignore[method-assign]
    (server := SparkConnectServer(address)).start()
    socket.send_fds(control, [b"\0"], [_listener(server.listening_address)])
    with control.makefile("rb") as requests:
        while True:
            sys.path[:], SparkFiles._on_driver, folder = pickle.load(requests)
            with suppress(OSError):
                os.chdir(folder)
            control.sendall(b"\0")


def _listener(address: object) -> int:
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            found = socket.socket(fileno=descriptor)
            try:
                if found.getsockname() == address:
                    return descriptor
            finally:
                found.detach()
    raise RuntimeError("Sail's socket was not found")
