"""The driver's end of one agent."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import ray
from ray.exceptions import GetTimeoutError, RaySystemError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from thresher import __version__
from thresher._backends.protocol import Signal
from thresher._backends.ray.messages import LISTEN_SECONDS, Close, Command, Deliver, Learn
from thresher._backends.ray.reservations import Machine
from thresher._settings import Settings
from thresher.errors import ThresherError

# Seconds that an agent has to start, which may include setting up one of Ray's runtime environments.
_START_SECONDS = 600
# Seconds between a listener's looks at whether it has been abandoned.
_POLL_SECONDS = 0.5


class Opened(NamedTuple):
    hosts: Sequence[str]


class Refused(NamedTuple):
    """The node cannot be used as it is set up."""

    reason: str


class Broken(NamedTuple):
    """The agent is gone, and its workers and files with it."""

    reason: str


News: TypeAlias = Opened | Refused | Broken | list[Signal] | ThresherError


@functools.cache
def _actor_class() -> Any:
    # Being local, the class travels by value. It names nothing of ours, so it loads whatever a node has installed.
    class ThresherAgent:
        def open(self, version: str, *arguments: Any) -> list[str] | str:
            """The machine's names, or why it cannot be used."""
            try:
                import thresher

                if (found := getattr(thresher, "__version__", "unknown")) != version:
                    return f"it has Thresher {found} and the driver has {version}; install the same on every node"
                from thresher._backends.ray.agent import Agent
            except ImportError as error:
                return f"{error}; install Thresher {version} with its [ray] extra on every node"
            try:
                self.agent = Agent(*arguments)
            except thresher.errors.ThresherError as error:
                return str(error)
            return self.agent.hosts()

        def obey(self, number: int, commands: Any) -> None:
            self.agent.obey(number, commands)

        def listen(self) -> Any:
            return self.agent.listen()

        def unseen(self, paths: Any) -> Any:
            return self.agent.unseen(paths)

        # On threads of their own, so that assignments never wait behind other nodes' fetches.
        @ray.method(concurrency_group="reads")
        def read(self, reads: Any) -> Any:
            return self.agent.file_server.read(reads)

    options: dict[str, Any] = {"max_concurrency": 4, "concurrency_groups": {"reads": 4}, "enable_task_events": False}
    # Ray returns a result this small within its reply. A larger one takes a detour through two object stores.
    inline = {"env_vars": {"RAY_max_direct_call_object_size": str(8 << 20)}}
    return ray.remote(num_cpus=0, runtime_env=inline, **options)(ThresherAgent)


class Link:
    """Starts an agent, and passes what it hears of it to `tell`, from a thread of its own."""

    def __init__(self, machine: Machine, settings: Settings, tell: Callable[[Link, News], None]) -> None:
        self.machine = machine
        pinned = NodeAffinitySchedulingStrategy(machine.id, soft=False)
        self.agent = _actor_class().options(scheduling_strategy=pinned).remote()
        self._settings = settings
        self._tell = tell
        self._numbers = itertools.count()
        self._known: Mapping[str, Any] = {}
        self._abandoned = False
        self.listener = threading.Thread(target=self._listen, name=f"thresher-{machine.name}", daemon=True)
        self.listener.start()

    def send(self, commands: list[Command], known: Mapping[str, Any]) -> None:
        """Only after `Opened`. The agent first learns how `known`, which is never changed in place, now differs."""
        if known is not self._known:
            added = {name: value for name, value in known.items() if self._known.get(name) is not value}
            commands, self._known = [Learn(added, self._known.keys() - known.keys()), *commands], known
        self.agent.obey.remote(next(self._numbers), commands)

    def close(self) -> None:
        """Only after `Opened`. The listener ends once the agent has cleaned up."""
        self.send([Close()], self._known)

    def abandon(self) -> None:
        """Kills the agent, and leaves its scratch folder to its cleaner."""
        self._abandoned = True

    def _listen(self) -> None:
        machine, settings = self.machine, self._settings
        try:
            opening = self.agent.open.remote(__version__, machine.name, machine.cores, settings.values)
            hosts = self._get(opening, _START_SECONDS)
            if isinstance(hosts, str):
                self._tell(self, Refused(hosts))
                return
            self._tell(self, Opened(hosts))
            while (heard := self._get(self.agent.listen.remote(), settings.silence_timeout)) is not None:
                for delivery in (item for item in heard if isinstance(item, Deliver)):
                    self._append(delivery)
                self._tell(self, [item for item in heard if not isinstance(item, Deliver)])
        except Exception as error:
            self._tell(self, Broken(str(error.cause if isinstance(error, RayTaskError) else error)))
        finally:
            with suppress(RaySystemError):  # Ray has been disconnected, which ends the agent too
                ray.kill(self.agent)

    def _get(self, call: Any, seconds: float) -> Any:
        """With no seconds, it waits for as long as Ray takes the agent to be alive."""
        # Time is measured by counting polls. The clock also runs while the driver is suspended (Ctrl-Z), and the
        # agent would then seem to have been silent.
        for polls in itertools.count():
            if self._abandoned or 0 < seconds < polls * _POLL_SECONDS - LISTEN_SECONDS:
                break
            with suppress(GetTimeoutError):
                return ray.get(call, timeout=_POLL_SECONDS)
        raise GetTimeoutError("its agent does not answer")

    def _append(self, delivery: Deliver) -> None:
        try:
            with open(delivery.path, "ab") as file:
                file.write(delivery.data)
        except FileNotFoundError:
            pass  # its job has ended
        except OSError as error:
            self._tell(self, ThresherError(f"cannot keep a job's output in the scratch folder: {error}"))
