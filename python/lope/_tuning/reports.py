"""A trainable's metrics as JSON."""

import numbers
from collections.abc import Mapping
from typing import Any


def as_json(metrics: Mapping[Any, Any]) -> dict[str, Any]:
    """Arrays and tensors become numbers or lists, and any other object its text."""
    return {_text(key): _value(value) for key, value in metrics.items()}


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode().replace("\0", "\ufffd")


def _value(value: Any) -> Any:
    if value is None or isinstance(value, bool | float):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else float(value)
    if isinstance(value, Mapping):
        return as_json(value)
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    if isinstance(value, str | type):
        return _text(value)
    if not hasattr(value, "tolist") and hasattr(value, "numpy"):  # TensorFlow's and Keras's
        value = value.numpy()
    if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
        while isinstance(plain, list) and all(size == 1 for size in getattr(value, "shape", [0])):
            plain = plain[0]
        return _value(plain)
    return float(value) if isinstance(value, numbers.Real) else _text(value)
