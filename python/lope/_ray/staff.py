"""The actors that an experiment holds: as many as it wants and the cluster has room for."""

import asyncio
import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple

from lope._ray import actors, connection
from lope._ray.connection import Node, reason_of
from lope._ray.post import Post
from lope.errors import ConfigError, DeviceError

_LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
_PATIENCE_SECONDS = 30  # with no actor, after which the user is told
_CLOSE_SECONDS = 5
_TRUSTED_SECONDS = 0.1  # of silence, after which an actor is asked whether it lives
_MOST_STARTING = 256
_ASKED_OF_AUTOSCALER = 8  # beyond what fits, or as many again if that is more


class Request(NamedTuple):
    """What each actor holds."""

    cpu: float
    gpu: float
    waits: bool
    runner_cpu: float  # that its trial's runners hold, anywhere in the cluster

    def room_on(self, nodes: Sequence[Node]) -> int:
        """Raises if there is none, unless it is to be waited for."""
        if not self.waits:
            connection.require_room("each trial", self.cpu, self.gpu, nodes)
        room = sum(int(min(_shares(node.cpus, self.cpu), self._by_gpus(node))) for node in nodes)
        cores = sum(node.cpus for node in nodes)
        return min(room, max(1, _shares(cores, self.cpu + self.runner_cpu)))

    def _by_gpus(self, node: Node) -> float:
        if self.gpu == 0:
            return math.inf
        return node.gpus * _shares(1, self.gpu) if self.gpu < 1 else _shares(node.gpus, self.gpu)


def _shares(whole: float, share: float) -> int:
    return math.floor(whole / share + 1e-9)


@dataclasses.dataclass(eq=False)
class Place:
    actor: Any
    node: str = ""
    plugins: set[str] = dataclasses.field(default_factory=set)
    heard_at: float = 0.0

    async def call(self, method: str, *arguments: Any) -> Any:
        answer = await self.actor.call.remote(method, *arguments)
        self.heard_at = time.monotonic()
        return answer


class Staff:
    """Belongs to the pool's thread. Others may only set `wanted` and count `ready`.

    `announce` is given None when an actor has become ready, a warning, or what ends the experiment.
    """

    def __init__(
        self,
        request: Request,
        parcel: bytes,
        timeout_s: float,
        announce: Callable[[str | Exception | None], None],
    ) -> None:
        self._ray = connection.connect()
        self._request, self._announce = request, announce
        # An actor starts in the folder that a runtime environment brings to its node.
        brings_folder = self._ray.get_runtime_context().runtime_env.get("working_dir")
        self._arguments = self._ray.put(parcel), timeout_s, None if brings_folder else os.getcwd()
        self.wanted = 0
        self.ready: set[Place] = set()
        self.idle: list[Place] = []
        self._starting: list[Place] = []
        self._closing: set[Place] = set()
        self._nodes: dict[str, Node] = {}
        self._room = 0
        self._false_starts = 0  # since one last started well
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def note_end(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._announce(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(note_end)

    async def follow_cluster(self) -> None:
        staffed_at = time.monotonic()
        while True:
            nodes = await asyncio.to_thread(connection.nodes)
            self._nodes = {node.id: node for node in nodes}
            self._room = self._request.room_on(nodes)
            for place in [place for place in self.idle if place.node not in self._nodes]:
                self.drop(place)
            self._adjust()
            if self.ready or not self._room:
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > _PATIENCE_SECONDS:
                staffed_at = math.inf
                self._announce("no trial can start while other work holds the cluster's nodes")
            await asyncio.sleep(_LOOK_SECONDS)

    def _adjust(self) -> None:
        beyond = max(_ASKED_OF_AUTOSCALER, self._room) if self._request.waits else 0
        if self._request.runner_cpu:  # more would take the cores that runners are waiting for
            beyond = min(beyond, 1)
        target = min(self.wanted, self._room + beyond)
        while len(self.ready) > self.wanted and self.idle:
            self.spawn(self._dismiss(self._set_aside(self.idle[0])))
        missing = max(0, min(target - len(self.ready), _MOST_STARTING))
        while len(self._starting) > missing:
            self._ray.kill(self._starting.pop().actor)
        while len(self._starting) < missing:
            cpu, gpu, waits, _ = self._request
            actor, opening = actors.start(
                Post, *self._arguments, waits, num_cpus=cpu, num_gpus=gpu, max_concurrency=2
            )
            self._starting.append(Place(actor))
            self.spawn(self._welcome(self._starting[-1], opening))

    async def _welcome(self, place: Place, opening: Any) -> None:
        try:
            if problem := await opening:
                raise ConfigError(problem)
            place.node = await place.call("node")
        except self._ray.exceptions.RayError as error:
            if place not in self._starting:  # it was no longer wanted
                return
            self._starting.remove(place)
            self._ray.kill(place.actor)
            self._false_starts += 1
            has_died = isinstance(error, self._ray.exceptions.RayActorError)  # as with its node
            if not has_died or self._false_starts > 3 * max(1, min(self._room, self.wanted)):
                raise DeviceError(f"Ray cannot start a worker: {reason_of(error)}") from None
            return
        if place in self._starting:
            self._starting.remove(place)
            self._false_starts = 0
            self.ready.add(place)
            self.idle.append(place)
            self._announce(None)

    async def take_idle(self) -> Place | None:
        """None if it has died, or gone with its node, since the tuner counted it."""
        if not self.idle:
            return None
        place = self.idle.pop()
        try:
            if time.monotonic() - place.heard_at > _TRUSTED_SECONDS:
                await place.call("node")
        except self._ray.exceptions.RayError:
            self.drop(place)
            return None
        return place

    def _set_aside(self, place: Place) -> Place:
        self.ready.discard(place)
        self._closing.add(place)
        if place in self.idle:
            self.idle.remove(place)
        return place

    def drop(self, place: Place) -> None:
        self._closing.remove(self._set_aside(place))
        self._ray.kill(place.actor)

    async def _dismiss(self, place: Place) -> None:
        with contextlib.suppress(TimeoutError, self._ray.exceptions.RayError):
            await asyncio.wait_for(place.call("close"), _CLOSE_SECONDS)
        self.drop(place)

    def interrupt(self) -> None:
        for place in self.ready:
            place.actor.call.remote("interrupt")

    def host_of(self, place: Place) -> str:
        node = self._nodes.get(place.node)
        return node.host if node else place.node[:8]

    async def has_node(self, place: Place) -> bool:
        """Ray takes a while to give up on a node. A task that must run there waits for that."""
        there = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            place.node, soft=False
        )
        probe = self._ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there)(lambda: None)
        try:
            await probe.remote()
        except self._ray.exceptions.RayError:
            return False
        return True

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for place in self._starting + list(self.ready.difference(self.idle)):
            self.drop(place)
        await asyncio.gather(*map(self._dismiss, [*self.idle, *self._closing]))
