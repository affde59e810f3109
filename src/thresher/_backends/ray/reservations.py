"""Asking Ray for processors, and watching which nodes it has. These calls block, so they have a thread of their own.

A processor is reserved by a placement group of one bundle. Ray frees them all if the driver dies.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import ray
from ray.util import placement_group, placement_group_table, remove_placement_group

from thresher.errors import ThresherError

# Seconds between looks at the nodes, and at requests that have to wait.
_SURVEY_INTERVAL = 1.0
_POLL_SECONDS = 0.02
# Beyond the cluster's processors, as many are asked for again, and at least this many. So the autoscaler may double
# the cluster in each step, and a million waiting tasks are not a million requests.
_LEAST_GROWTH = 64


class Machine(NamedTuple):
    """A live Ray node that has processors."""

    id: str
    name: str
    cores: int
    hosts: tuple[str, ...]


class Granted(NamedTuple):
    machine: str  # its id
    group: Any


class Survey(NamedTuple):
    machines: dict[str, Machine]  # by id


News: TypeAlias = Granted | Survey | ThresherError


def survey() -> Survey:
    machines = {}
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        if node["Alive"] and (cores := int(node["Resources"].get("CPU", 0))):
            hosts = node["NodeManagerHostname"], node["NodeManagerAddress"], node["NodeName"]
            machines[node["NodeID"]] = Machine(node["NodeID"], f"{hosts[0]}-{node['NodeID'][:8]}", cores, hosts)
    return Survey(machines)


class Reservations:
    """Asks for processors until as many are held as are wanted. It gives back only those that it is handed."""

    def __init__(self, first: Survey, wanted: int, tell: Callable[[News], None]) -> None:
        self._machines = first.machines
        self._wanted = wanted
        self._tell = tell
        self._held: set[Any] = set()
        self._asked: dict[Any, Any] = {}  # each group, by the reference that is ready when it has been placed
        self._released: deque[Any] = deque()
        self._changed = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="thresher-reservations", daemon=True)
        self._thread.start()

    def want(self, processors: int) -> None:
        rises, self._wanted = processors > max(self._wanted, len(self._held)), processors
        if rises and len(self._held) < self._cores():
            self._changed.set()

    def release(self, group: Any) -> None:
        self._released.append(group)
        self._changed.set()

    def close(self) -> None:
        self._closing = True
        self._changed.set()
        self._thread.join()

    def _cores(self) -> int:
        return sum(machine.cores for machine in self._machines.values())

    def _run(self) -> None:
        due = time.monotonic() + _SURVEY_INTERVAL
        try:
            while not self._closing:
                while self._released:
                    self._held.remove(group := self._released.popleft())
                    remove_placement_group(group)
                # Short jobs come and go between surveys, and so never trouble the autoscaler.
                if time.monotonic() >= due:
                    self._survey()
                    self._ask_for(min(self._wanted, self._cores() + max(self._cores(), _LEAST_GROWTH)))
                    self._withdraw_surplus()
                    due = time.monotonic() + _SURVEY_INTERVAL
                self._ask_for(min(self._wanted, self._cores()))
                self._collect()
                expecting = self._asked and len(self._held) < self._cores()
                if self._changed.wait(_POLL_SECONDS if expecting else due - time.monotonic()):
                    self._changed.clear()
            for group in (*self._held, *self._asked.values()):
                remove_placement_group(group)
        except Exception as error:
            self._tell(ThresherError(f"lost the Ray cluster: {error}"))

    def _survey(self) -> None:
        self._machines = (found := survey()).machines
        self._tell(found)

    def _ask_for(self, total: int) -> None:
        while len(self._held) + len(self._asked) < total and not self._closing:
            group = placement_group([{"CPU": 1}])
            self._asked[group.ready()] = group

    def _withdraw_surplus(self) -> None:
        while self._asked and len(self._held) + len(self._asked) > self._wanted:
            remove_placement_group(self._asked.popitem()[1])

    def _collect(self) -> None:
        for ready in ray.wait(list(self._asked), num_returns=len(self._asked), timeout=0)[0] if self._asked else ():
            self._held.add(group := self._asked.pop(ready))
            machine = placement_group_table(group)["bundles_to_node_id"][0]
            if machine not in self._machines:
                self._survey()
            self._tell(Granted(machine, group))
