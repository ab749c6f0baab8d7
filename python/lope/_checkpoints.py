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
_MODEL = f"{POLICY}/model/"
_FILTER = f"{POLICY}/observation_filter/"
_DTYPES = {"F32": np.float32, "F64": np.float64, "U8": np.uint8, "U32": np.uint32, "I64": np.int64}


def arrays(tensors: Iterable[tuple[str, str, tuple[int, ...], bytes]]) -> Arrays:
    return {
        name: np.frombuffer(data, _DTYPES[dtype]).reshape(shape).copy()
        for name, dtype, shape, data in tensors
    }


def weights_in(tensors: Mapping[str, NDArray[Any]]) -> Arrays:
    """The model's tensors under their own names, and the filter's as observation_filter/NAME."""
    return {
        name.removeprefix(_MODEL if name.startswith(_MODEL) else f"{POLICY}/"): array
        for name, array in tensors.items()
        if name.startswith((_MODEL, _FILTER))
    }


def local_path(path: PathLike) -> str:
    text = os.fsdecode(path).removeprefix("file://")
    if not text or "://" in text:
        raise ConfigError(f"{text!r} is not a path on this machine")
    return os.path.abspath(os.path.expanduser(text))


def check_policy_id(policy_id: object) -> None:
    if policy_id not in (None, POLICY):
        raise ConfigError(f"there is no policy {policy_id!r}: the only one is {POLICY}")


class Stored:
    """The checkpoint that a path means: itself, a trial's latest, or an experiment's best."""

    def __init__(self, path: PathLike) -> None:
        file, self._metadata, tensors = _native.read_checkpoint(Host(), local_path(path))
        self.file = os.fsdecode(file)
        self.tensors = arrays(tensors)
        self.is_converted = "model" in self._metadata  # it holds a custom model's layers

    def training(self) -> dict[str, Any]:
        """Its "run", "env", "seed" and "config"."""
        try:
            training = json.loads(self._metadata["training"])
        except (KeyError, ValueError, RecursionError):
            training = None
        if not isinstance(training, dict) or not isinstance(training.get("config"), dict):
            raise ConfigError(f"{self.file} holds no algorithm's settings")
        return training
