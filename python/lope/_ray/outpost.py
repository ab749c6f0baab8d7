"""An environment runner, as it lives in a Ray actor. lope._ray.runner calls its methods."""

import importlib
import math
import os
import pickle
import socket
import time
from typing import Any

from lope import _cluster, _native
from lope._envs.link import Failure
from lope._envs.recipe import Recipe
from lope._envs.spaces import Json
from lope._host import Host
from lope.errors import ConfigError

PULSES_A_TIMEOUT = 4


def pulses() -> Any:
    """The cluster's key-value store. An actor that is busy can be heard from in no other way."""
    return importlib.import_module("ray.experimental.internal_kv")


def _load(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"the Ray node {socket.gethostname()} has no module {error.name}: install it on every "
            "node, or send your folder with lope.init(runtime_env={'working_dir': '.'})"
        ) from None


class _OutpostHost(Host):
    def __init__(self, recipe: Recipe, pulse_key: bytes) -> None:
        super().__init__(recipe.objects)
        self.objects.envs[recipe.name] = recipe.creator
        self.recipe = recipe
        self.said: list[tuple[bool, str]] = []
        self._pulse_key = pulse_key
        self._period = (recipe.options["sample_timeout_s"] or math.inf) / PULSES_A_TIMEOUT
        self.pulsed = 0.0

    def say(self, is_warning: bool, message: bytes | str) -> None:
        self.said.append((is_warning, os.fsdecode(message)))

    def is_interrupted(self) -> bool:
        """Asked before each step. During a long rollout, it shows the learner that steps go on."""
        if (now := time.monotonic()) - self.pulsed > self._period:
            self.pulsed = now
            pulses()._internal_kv_put(self._pulse_key, repr(now).encode())
        return False


class Outpost:
    _host: _OutpostHost
    _core: _native.Outpost

    def serve(self, method: str, *arguments: Any) -> Any:
        """What the method gives, or a Failure."""
        try:
            return getattr(self, method)(*arguments)
        except BaseException as error:
            return Failure(error)

    def make(
        self, path: list[str], recipe: bytes, training: Json, number: int, pulse_key: bytes
    ) -> tuple[Json, str, list[tuple[bool, str]]]:
        """Gives its environments' description, its node's id and what it has to say."""
        import ray

        _cluster.adopt_path(path)
        host = self._host = _OutpostHost(_load(recipe), pulse_key)
        self._core = _native.Outpost(host, training, number - 1)
        return host.batches[0].description, ray.get_runtime_context().get_node_id(), host.said

    def brief(self, graphs: Json, objects: bytes) -> None:
        named, models = _load(objects)
        self._host.objects.named.update(named)
        self._host.objects.models.update(models)
        self._core.brief(graphs)

    def sample(self, order: bytes, *weights: bytes | None) -> tuple[bytes, list[Any]]:
        """Gives the rollout, and what the callbacks logged in it."""
        self._host.pulsed = time.monotonic()
        return self._core.sample(order, *weights), self._host.batches[0].take_logged()

    def close(self) -> None:
        vars(self).pop("_core", None)
