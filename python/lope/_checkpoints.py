"""Reading a checkpoint's settings and tensors."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lope import _native
from lope._host import Host
from lope.errors import ConfigError

PathLike = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]

POLICY = "default_policy"
_DTYPES = {"F32": np.float32, "F64": np.float64, "U8": np.uint8, "U32": np.uint32, "I64": np.int64}


def arrays(tensors: Iterable[tuple[str, str, tuple[int, ...], bytes]]) -> Arrays:
    return {
        name: np.frombuffer(data, _DTYPES[dtype]).reshape(shape).copy()
        for name, dtype, shape, data in tensors
    }


def weights_in(tensors: Mapping[str, NDArray[Any]], policy: str) -> Arrays:
    """The model's tensors under their own names, and the filter's as observation_filter/NAME."""
    model = f"{policy}/model/"
    return {
        name.removeprefix(model if name.startswith(model) else f"{policy}/"): array
        for name, array in tensors.items()
        if name.startswith((model, f"{policy}/observation_filter/"))
    }


def local_path(path: PathLike) -> str:
    text = os.fsdecode(path).removeprefix("file://")
    if not text or "://" in text:
        raise ConfigError(f"{text!r} is not a path on this machine")
    return os.path.abspath(os.path.expanduser(text))


def policies_of(training: Mapping[str, Any]) -> list[str]:
    policies = training["config"].get("policies")
    return list(policies) if policies and isinstance(policies, dict) else [POLICY]


def choose_policy(policy_id: object, names: list[str]) -> str:
    """None means the only one, or else the default one."""
    if policy_id is None and len(names) > 1 and POLICY not in names:
        raise ConfigError(f"give a policy_id: the policies are {', '.join(names)}")
    name = (names[0] if len(names) == 1 else POLICY) if policy_id is None else str(policy_id)
    if name not in names:
        known = "the only one is" if len(names) == 1 else "the policies are"
        raise ConfigError(f"there is no policy {policy_id!r}: {known} {', '.join(names)}")
    return name


class Stored:
    """The checkpoint that a path means: itself, a trial's latest, or an experiment's best."""

    def __init__(self, path: PathLike) -> None:
        file, self._metadata, tensors = _native.read_checkpoint(Host(), local_path(path))
        self.file = os.fsdecode(file)
        self.tensors = arrays(tensors)

    def _read(self, key: str) -> dict[str, Any]:
        try:
            value = json.loads(self._metadata[key])
        except (KeyError, ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}

    def is_converted(self, policy: str) -> bool:
        """Whether it holds the layers of that policy's custom model."""
        return policy in self._read("models")

    def choose_policy(self, policy_id: object) -> str:
        return choose_policy(policy_id, policies_of(self.training()))

    def training(self) -> dict[str, Any]:
        """Its "run", "env", "seed" and "config"."""
        training = self._read("training")
        if not isinstance(training.get("config"), dict):
            raise ConfigError(f"{self.file} holds no algorithm's settings")
        return training
