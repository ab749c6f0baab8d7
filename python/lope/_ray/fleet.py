"""A learner's runners on Ray. Its methods are those of src/env/remote.h."""

import atexit
import os
import queue
import sys
import time
import uuid
from typing import Any

from lope import _cluster, _pickling
from lope._envs.group import require_alike
from lope._envs.link import LostError, allow_restart
from lope._envs.recipe import Recipe, texts_in
from lope._envs.spaces import Json
from lope._host import Host, Say
from lope._objects import is_name
from lope._ray import connection
from lope._ray.outpost import pulses
from lope._ray.runner import WITH_ITS_NODE, Answered, Runner
from lope._ray.seating import Seating
from lope.errors import ConfigError, DeviceError, EnvError

_SECONDS_TO_CLOSE = 5.0
_SECONDS_BETWEEN_ROUNDS = 0.25
_LARGEST_INLINE = 100 << 10  # bytes that Ray sends within a call


def _count(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'s' * (number != 1)}"


class Fleet:
    evaluates = False  # as a batch says, for what the callbacks log

    def __init__(self, host: Host, say: Say, recipe: Recipe, training: Json) -> None:
        self._host, self._say, self._recipe, self._training = host, say, recipe, training
        self._pickled = recipe.pickled()
        self._path = [os.path.abspath(entry) for entry in sys.path]
        self._ray = connection.connect()
        cpus = recipe.options["num_cpus_per_env_runner"]
        self._seating = Seating(say, 1 if cpus is None else cpus, _cluster.waits_for_nodes())
        self._key = f"lope-pulse-{uuid.uuid4().hex}-".encode()
        self._answered = Answered()
        self._runners: dict[int, Runner] = {}
        self._restarts = dict.fromkeys(range(1, recipe.options["num_env_runners"] + 1), 0)
        self._made: dict[int, tuple[Json, str]] = {}  # the description, and the node
        self._description: Json | None = None
        self._briefing: tuple[Any, ...] = ()
        self._weights: list[Any] = [None, None]
        self._logged: list[Any] = []
        self._rollout: bytes | None = None  # which the library reads until it asks for another
        self._next_round = 0.0
        host.fleet = self
        atexit.register(self.close)  # before Ray's own
        for number in self._restarts:
            self._recruit(number)

    def _recruit(self, number: int, *, follows_kill: bool = False) -> None:
        key = self._key + f"{number}-{self._restarts[number]}".encode()
        timeout = self._recipe.options["sample_timeout_s"]
        runner = self._runners[number] = Runner(self._ray, number, self._answered, timeout, key)
        runner.call("make", self._path, self._pickled, self._training, number, key)
        if self._briefing:
            runner.call("brief", *self._briefing)
        self._seating.ask(number, follows_kill=follows_kill)

    def _replace(self, runner: Runner, loss: LostError) -> None:
        number = runner.number
        what = f"runner {number} of {self._recipe.name}, on Ray, {loss}"
        if self._description is None and runner.has_started and str(loss) != WITH_ITS_NODE:
            raise EnvError(f"{what} while it was making its environments") from None
        runner.kill()
        self._restarts[number] += 1
        self._say(True, allow_restart(self._recipe.options, what, self._restarts[number]))
        self._recruit(number, follows_kill=str(loss) != WITH_ITS_NODE)

    def _note_made(self, number: int, description: Json, node: str, said: list[Any]) -> None:
        if self._description is not None:
            self._require_alike(number, description, self._description)
            return
        for message in said:
            self._say(*message)
        self._made[number] = description, node

    def _require_alike(self, number: int, description: Json, first: Json) -> None:
        copy = (number - 1) * self._recipe.options["num_envs_per_env_runner"]
        require_alike(self._recipe.name, description, first, copy)

    def _require_connection(self) -> None:
        """Ray would otherwise start a cluster of its own."""
        if not self._ray.is_initialized():
            raise DeviceError("the runners ended when the connection to Ray was shut down")

    def _make_rounds(self) -> Runner | None:
        """Gives one that had hung, and has been replaced."""
        if time.monotonic() < self._next_round:
            return None
        for number, options in self._seating.choose().items():
            self._runners[number].start(options)
        for runner in self._runners.values():
            try:
                runner.require_life()
            except LostError as loss:
                self._replace(runner, loss)
                return runner
        self._next_round = time.monotonic() + _SECONDS_BETWEEN_ROUNDS
        return None

    def receive(self, seconds: float) -> tuple[int, int, bytes | None] | None:
        """The runner from 0, the answers that were waiting, and its rollout unless it was lost."""
        self._require_connection()
        waiting = self._answered.qsize()
        if hung := self._make_rounds():
            return hung.number - 1, waiting, None
        try:
            runner, future = self._answered.get(timeout=seconds)
        except queue.Empty:
            return None
        if future is not runner.future:  # of an actor that has been given up
            return None
        try:
            method, answer = runner.take_answer(future)
        except LostError as loss:
            self._replace(runner, loss)
            return runner.number - 1, waiting, None
        if method == "open":
            self._seating.note_started(runner.number)
        elif method == "make":
            self._note_made(runner.number, *answer)
        elif method == "sample":
            self._rollout, logged = answer
            self._logged += logged
            return runner.number - 1, waiting, self._rollout
        return None

    def describe(self, seconds: float) -> Json | None:
        self.receive(seconds)
        if len(self._made) < len(self._runners):
            return None
        first = self._description = self._made[1][0]
        for number, (description, _) in self._made.items():
            self._require_alike(number, description, first)
        nodes = len({node for _, node in self._made.values()})
        self._say(
            False,
            f"sampling on Ray: {_count(len(self._runners), 'runner')} on {_count(nodes, 'node')}, "
            f"each asking for {_count(self._seating.cpus, 'core')}",
        )
        return first

    def brief(self, graphs: Json) -> None:
        """Only a model that lope has not converted is sent, and needs PyTorch there."""
        self._require_connection()
        objects, options = self._host.objects, self._recipe.options
        names = set(texts_in([options["model"], options["policies"]]))
        names = names if None in graphs.values() else set()
        named = {name: objects.decode(name) for name in names if is_name(name)}
        models = {name: objects.models[name] for name in names if name in objects.models}
        try:
            self._briefing = graphs, _pickling.dumps((named, models))
        except Exception as error:
            raise ConfigError(
                f"the custom model or its config cannot be sent to a runner ({error}): "
                "make that object inside the model"
            ) from None
        for runner in self._runners.values():
            runner.call("brief", *self._briefing)

    def publish(self, kind: int, weights: bytes) -> None:
        """Large weights are stored once, and each node fetches them once."""
        self._require_connection()
        self._weights[kind] = weights if len(weights) < _LARGEST_INLINE else self._ray.put(weights)

    def order(self, index: int, order: bytes) -> None:
        self._require_connection()
        runner = self._runners[index + 1]
        pairs = zip(self._weights, runner.weights, strict=True)
        runner.call("sample", order, *(None if new is old else new for new, old in pairs))
        runner.weights = self._weights.copy()

    def take_logged(self) -> list[Any]:
        logged, self._logged = self._logged, []
        return logged

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._host.fleet is self:
            self._host.fleet = None
        runners = list(self._runners.values())
        self._runners.clear()
        if not runners or not self._ray.is_initialized():
            return
        try:
            closings = [runner.dismiss() for runner in runners if runner.has_started]
            if closings:
                self._ray.wait(closings, num_returns=len(closings), timeout=_SECONDS_TO_CLOSE)
        finally:
            for runner in runners:
                runner.kill()
            pulses()._internal_kv_del(self._key, del_by_prefix=True)
