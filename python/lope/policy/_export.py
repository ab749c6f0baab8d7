"""A loaded policy's ONNX file."""

import os
from typing import Any

import numpy as np

from lope import _native
from lope._checkpoints import Arrays, PathLike, Stored, local_path
from lope._host import Host
from lope.errors import ConfigError, StorageError

_OPSET = 17
_DTYPES = [np.float32, np.float64, np.uint8, np.uint32, np.int64]  # by lope_dtype
_FILTER = "observation_filter/"


def make_folder(export_dir: PathLike) -> str:
    folder = local_path(export_dir)
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder


class Exporter:
    """Keeps what it needs of a checkpoint, which may be replaced or removed meanwhile."""

    def __init__(self, host: Host, stored: Stored, training: dict[str, Any], policy: str) -> None:
        self._host, self._training, self._policy = host, training, policy
        self._metadata = stored._metadata

    def write(self, weights: Arrays, export_dir: PathLike, opset: int | None) -> None:
        if not isinstance(opset, int | np.integer | None):
            raise ConfigError(f"onnx must be the number of an opset, and is {opset!r}")
        if opset not in (None, False, True, _OPSET):
            self._host.say(True, f"onnx={opset} has no effect: lope writes opset {_OPSET}")
        tensors = [
            (
                f"{self._policy}/{'' if name.startswith(_FILTER) else 'model/'}{name}",
                _DTYPES.index(array.dtype.type),
                array.shape,
                array.tobytes(),
            )
            for name, array in weights.items()
        ]
        file = os.path.join(make_folder(export_dir), "model.onnx")
        _native.export_onnx(self._host, self._training, self._metadata, tensors, self._policy, file)
