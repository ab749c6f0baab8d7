"""Where runners go in a cluster, and what happens when its cores are taken."""

import importlib
import math
import time
from typing import Any

from lope._host import Say
from lope._ray import connection

_SECONDS_TO_SHOW = 1.5  # until Ray's count of free cores has caught up with an actor's start or end
_SECONDS_TO_KILL = 6.0  # that Ray gives an actor which is frozen, before it frees its cores
# That a runner may take to start before it is taken to be without cores, if none are free.
_SECONDS_TO_START = 60.0
_SECONDS_FOR_AUTOSCALER = 600.0

Options = dict[str, Any]  # for a Ray actor


class Seating:
    """A runner that waited for cores for ever might be waiting for its own trial to end. So in the
    end it shares cores, as it would on one machine."""

    def __init__(self, say: Say, cpus: float, waits_for_nodes: bool) -> None:
        self.cpus = cpus
        self._say, self._waits = say, waits_for_nodes
        self._asking: dict[int, float] = {}  # by runner: since when
        self._starting: dict[int, float] = {}  # those that have asked Ray for cores
        self._said: set[str] = set()
        if not waits_for_nodes:
            connection.require_room("each runner", cpus, 0, connection.nodes())

    def ask(self, runner: int, *, follows_kill: bool = False) -> None:
        self._starting.pop(runner, None)
        self._asking[runner] = time.monotonic() + _SECONDS_TO_KILL * follows_kill

    def note_started(self, runner: int) -> None:
        self._starting.pop(runner, None)

    def _say_once(self, is_warning: bool, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(is_warning, message)

    def _free_seats(self) -> float:
        if not self.cpus:
            return math.inf
        by_node = importlib.import_module("ray._private.state").available_resources_per_node()
        return float(sum((free.get("CPU", 0) + 1e-6) // self.cpus for free in by_node.values()))

    def choose(self) -> dict[int, Options]:
        """For each runner that is to be started now, or started again elsewhere."""
        now = time.monotonic()
        patience = _SECONDS_FOR_AUTOSCALER if self._waits else _SECONDS_TO_START
        late = [runner for runner, since in self._starting.items() if now - since > patience]
        if not (self._asking or late):
            return {}
        free = self._free_seats()
        sharing = [] if free else late
        free -= sum(now - since < _SECONDS_TO_SHOW for since in self._starting.values())
        chosen: dict[int, Options] = {}
        for runner, since in list(self._asking.items()):
            if free < 1 and self._waits:
                self._say_once(True, "the Ray cluster has no room for a runner yet; waiting for it")
            if free >= 1 or self._waits:
                free -= 1
                chosen[runner] = {"num_cpus": self.cpus, "scheduling_strategy": "SPREAD"}
                self._starting[runner] = now
                del self._asking[runner]
            elif now - since > 2 * _SECONDS_TO_SHOW:
                sharing.append(runner)
        return chosen | (self._share(sharing) if sharing else {})

    def _share(self, runners: list[int]) -> dict[int, Options]:
        nodes = connection.nodes()
        fitting = [node for node in nodes if node.cpus >= self.cpus]
        if self._waits and not fitting:
            return {}
        self._say_once(
            True,
            "the Ray cluster has too few free cores for the runners, so some share theirs: add "
            "nodes, or lower num_env_runners or num_cpus_per_env_runner",
        )
        for runner in runners:
            self._asking.pop(runner, None)
            self._starting.pop(runner, None)
        nodes = fitting or [node for node in nodes if node.cpus] or nodes
        near = importlib.import_module(
            "ray.util.scheduling_strategies"
        ).NodeAffinitySchedulingStrategy
        return {
            runner: {
                "num_cpus": 0,
                "scheduling_strategy": near(nodes[runner % len(nodes)].id, True),
            }
            for runner in runners
        }
