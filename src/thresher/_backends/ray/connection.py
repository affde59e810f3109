"""This process's connection to Ray. Drivers share it, and one that the program made itself is left as it was."""

import logging
import os
import signal
import socket
import threading
from typing import Any

import ray
from ray._private import auto_init_hook, worker
from ray._private.services import canonicalize_bootstrap_address_or_die

from thresher.errors import ThresherError, UsageError

_CONNECT_SECONDS = 5

_lock = threading.Lock()
_users = 0
_ours = False
_connects_itself = auto_init_hook.enable_auto_connect
_print_notice = worker.print_to_stdstream


def join(address: str | None) -> None:
    """Never starts a cluster. Without an address, Ray's conventions choose one."""
    global _users, _ours
    with _lock:
        if not ray.is_initialized():
            _connect(_find(address))
            _ours = True
        elif address and _find(address) != (current := ray.get_runtime_context().gcs_address):
            raise UsageError(f"cannot join the Ray cluster at {address}: this process has joined the one at {current}")
        _users += 1
        # If the program disconnects Ray under our threads, their next call must fail, and not start a cluster.
        auto_init_hook.enable_auto_connect = False


def leave() -> None:
    """No thread of the caller's may use Ray afterwards, as Ray would start a new cluster for it."""
    global _users, _ours
    with _lock:
        _users -= 1
        auto_init_hook.enable_auto_connect = _connects_itself and not _users
        if _ours and not _users:
            _ours = False
            ray.shutdown()


def _find(given: str | None) -> str:
    """HOST:PORT of a head that answers. Ray itself would go on trying for minutes."""
    named = given or os.environ.get("RAY_ADDRESS") or "auto"
    if "://" in named:
        raise UsageError(
            f"{named} is a Ray Client or dashboard address, which is not supported; "
            "run this on a node of the cluster, and name the head as HOST:PORT"
        )
    try:
        address: str = canonicalize_bootstrap_address_or_die(named)
        host, _, port = address.rpartition(":")
        endpoint = host.strip("[]"), int(port)
    except ValueError:
        raise UsageError(f"{named} is not the address of a Ray cluster; expected HOST:PORT") from None
    except ConnectionError:
        raise ThresherError(
            "there is no Ray cluster on this machine; start one with `ray start --head`, "
            "or name one with RAY_ADDRESS or --master 'ray[HOST:PORT]'"
        ) from None
    try:
        socket.create_connection(endpoint, _CONNECT_SECONDS).close()
    except OSError as error:
        raise ThresherError(f"there is no Ray cluster at {address}: {error.strerror or error}") from None
    return address


def _connect(address: str) -> None:
    on_terminate = signal.getsignal(signal.SIGTERM)
    worker.print_to_stdstream = _print_to_stderr
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        ray.shutdown()
        raise ThresherError(f"cannot join the Ray cluster at {address}: {error.__cause__ or error}") from None
    finally:
        if on_terminate is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray takes it over


def _print_to_stderr(data: Any, ignore_prefix: bool) -> None:
    """Ray has no setting to keep its notices, such as of a dead node, out of the results on standard output."""
    _print_notice({**data, "is_err": True}, ignore_prefix)
