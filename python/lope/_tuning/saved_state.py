"""What save_checkpoint returned, in files that hold no code: JSON, with its arrays beside it."""

import json
import math
import os
import sys
from typing import Any

import numpy as np

from lope.errors import ConfigError

NOTE_FILE = "trainable.json"
_ARRAY_FILE = "trainable.npz"


def _encode(value: Any, arrays: list[Any], place: str) -> Any:
    """All but JSON's own scalars and lists become {TAG: ...}."""

    def stored(array: Any) -> int:
        arrays.append(array)
        return len(arrays) - 1

    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return {"array" if isinstance(value, np.ndarray) else "scalar": stored(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple | set):
        items = [_encode(item, arrays, f"{place}[{at}]") for at, item in enumerate(value)]
        if isinstance(value, list):
            return items
        return {"set" if isinstance(value, set) else "tuple": items}
    if isinstance(value, dict):
        return {
            "dict": [
                [_encode(key, arrays, place), _encode(item, arrays, f"{place}[{key!r}]")]
                for key, item in value.items()
            ]
        }
    if isinstance(value, bytes):
        return {"bytes": stored(np.frombuffer(value, np.uint8))}
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        raw = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
        return {"tensor": [stored(raw), str(value.dtype).removeprefix("torch."), list(value.shape)]}
    raise ConfigError(
        f"save_checkpoint returned a dict whose {place} is a {type(value).__qualname__}, and lope "
        "stores only numbers, text, bytes, arrays, tensors and containers of them: write that "
        "value into the checkpoint's folder yourself"
    )


def _tensor(raw: Any, dtype: str, shape: list[int]) -> Any:
    import torch

    tensor = torch.empty(shape, dtype=getattr(torch, dtype))
    tensor.reshape(-1).view(torch.uint8).copy_(torch.from_numpy(raw))
    return tensor


def _decode(value: Any, arrays: list[Any]) -> Any:
    match value:
        case [*items]:
            return [_decode(item, arrays) for item in items]
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"set": items}:
            return set(_decode(items, arrays))
        case {"float": text}:
            return float(text)
        case {"array": number}:
            return arrays[number]
        case {"scalar": number}:
            return arrays[number][()]
        case {"bytes": number}:
            return arrays[number].tobytes()
        case {"tensor": [number, dtype, shape]}:
            return _tensor(arrays[number], dtype, shape)
    return value


def _path_inside(folder: str, path: str) -> str | None:
    inner = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
    return None if inner.split(os.sep)[0] == os.pardir else inner


def write(folder: str, returned: Any, counts: dict[str, Any]) -> None:
    note: dict[str, Any] = {"counts": counts}
    arrays: list[Any] = []
    if isinstance(returned, dict):
        note["state"] = _encode(returned, arrays, "value")
    elif isinstance(returned, str | os.PathLike):
        path = os.fspath(returned)
        note["path"] = _path_inside(folder, path) or _path_inside(
            folder, os.path.join(folder, path)
        )
        if note["path"] is None:
            raise ConfigError(
                f"save_checkpoint returned {path}, which is outside the folder that it was given, "
                f"{folder}: save in that folder"
            )
    elif returned is not None:
        raise ConfigError(
            f"save_checkpoint returned a {type(returned).__qualname__}, but must return nothing, "
            "a dict, or a path inside the folder that it was given"
        )
    if arrays:
        np.savez(os.path.join(folder, _ARRAY_FILE), *arrays)
    note["arrays"] = len(arrays)
    with open(os.path.join(folder, NOTE_FILE), "w", encoding="utf-8") as file:
        json.dump(note, file)


def read(path: str) -> tuple[Any, dict[str, Any]]:
    """What load_checkpoint is to be given, and the counts. `path` may lie inside the folder."""
    folder = path
    while not os.path.isfile(os.path.join(folder, NOTE_FILE)):
        if not os.path.exists(path) or folder == os.path.dirname(folder):
            raise ConfigError(f"{path} is not a Trainable's checkpoint: it has no {NOTE_FILE}")
        folder = os.path.dirname(folder)
    with open(os.path.join(folder, NOTE_FILE), encoding="utf-8") as file:
        note = json.load(file)
    if "state" not in note:
        saved = os.path.normpath(os.path.join(folder, note.get("path", os.curdir)))
        if _path_inside(folder, saved) is None:
            raise ConfigError(f"{folder} is damaged: its {NOTE_FILE} points outside it")
        return saved, note["counts"]
    arrays = []
    if note["arrays"]:
        with np.load(os.path.join(folder, _ARRAY_FILE), allow_pickle=False) as stored:
            arrays = [stored[f"arr_{number}"] for number in range(note["arrays"])]
    return _decode(note["state"], arrays), note["counts"]
