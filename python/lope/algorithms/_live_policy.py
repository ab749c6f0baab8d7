"""The policy that an algorithm is training."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lope import _native
from lope._checkpoints import Arrays, arrays, weights_in
from lope.errors import ConfigError
from lope.policy import Policy

if TYPE_CHECKING:
    from lope.algorithms.algorithm import Access


class LivePolicy(Policy):
    """It follows the training."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def _actor(self) -> _native.Trainer:
        return self._access.trainer

    def get_weights(self) -> Arrays:
        return weights_in(arrays(self._actor().get_weights()))

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        """Those that are left out stay as they are. A mistake changes nothing."""
        current = self.get_weights()
        for name, given in weights.items():
            if name not in current:
                raise ConfigError(f"the model has no {name}; it has {', '.join(current)}")
            array = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
            if array.shape != current[name].shape:
                raise ConfigError(
                    f"{name} has shape {array.shape}, and the model's has {current[name].shape}"
                )
            with np.errstate(over="ignore"):
                current[name][...] = array
            if not np.isfinite(current[name]).all():
                raise ConfigError(f"{name} holds a NaN or an infinity")
        self._actor().set_weights(b"".join(array.tobytes() for array in current.values()))
