"""The policy that an algorithm is training."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lope._checkpoints import Arrays, PathLike, Stored, arrays, weights_in
from lope._host import Host
from lope._objects import Objects
from lope.errors import ConfigError, StorageError
from lope.policy import Policy
from lope.policy._export import Exporter, make_folder

if TYPE_CHECKING:
    from lope.algorithms.algorithm import Access


class LivePolicy(Policy):
    """It follows the training."""

    def __init__(self, access: Access, name: str, objects: Objects) -> None:
        self._access, self._name, self._objects = access, name, objects

    def _read_spaces(self) -> dict[str, Any]:
        return self._access.trainer.spaces(self._name)

    def _call(self, *arguments: Any) -> None:
        self._access.trainer.act(self._name, arguments)

    def get_weights(self) -> Arrays:
        return weights_in(arrays(self._access.trainer.get_weights()), self._name)

    def export_model(self, export_dir: PathLike, onnx: int | None = None) -> None:
        # Beside the result: a replay buffer may be too large for the system's temporary folder.
        try:
            scratch = tempfile.TemporaryDirectory(".tmp", "checkpoint", make_folder(export_dir))
        except OSError as error:
            raise StorageError(f"cannot write in {export_dir}: {error.strerror}") from None
        with scratch as folder:
            self._access.trainer.save(folder)
            stored = Stored(folder)
        exporter = Exporter(Host(self._objects, quiet=True), stored, stored.training(), self._name)
        exporter.write(weights_in(stored.tensors, self._name), export_dir, onnx)

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        """Those that are left out stay as they are. A mistake changes nothing."""
        tensors = arrays(self._access.trainer.get_weights())
        current = weights_in(tensors, self._name)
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
        self._access.trainer.set_weights(b"".join(array.tobytes() for array in tensors.values()))
