"""Gymnasium's spaces as the library's JSON, and their values as its rows: see src/env/spaces.h."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lope import _native
from lope._envs import masks
from lope.errors import EnvError

Json = dict[str, Any]
Floats = NDArray[np.float32]


def _bounds(values: NDArray[Any]) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in map(float, values.flat)]


def to_json(space: object, *, bounds: bool = True) -> Json:
    """A space that lope cannot use becomes its name, by which the library refuses it."""
    if isinstance(space, spaces.Dict):
        members = [
            [key if isinstance(key, str) else None, to_json(member, bounds=bounds)]
            for key, member in space.spaces.items()
        ]
        return {"type": "Dict", "spaces": members}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "spaces": [to_json(each, bounds=bounds) for each in space.spaces]}
    json: Json
    if isinstance(space, spaces.Box):
        json = {"type": "Box"}
        if bounds:
            json |= {"low": _bounds(space.low), "high": _bounds(space.high)}
        elif space.dtype == np.uint8 and space.high.max(initial=0) < 255:
            json["high"] = max(int(space.high.max(initial=0)), 1)
    elif isinstance(space, spaces.Discrete):
        json = {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    elif isinstance(space, spaces.MultiDiscrete):
        counts, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        json = {"type": "MultiDiscrete", "nvec": counts, "start": starts}
    elif isinstance(space, spaces.MultiBinary):
        json = {"type": "MultiBinary"}
    else:
        kind = type(space)
        is_known = kind.__module__.partition(".")[0] in ("gymnasium", "builtins")
        return {"type": kind.__name__ if is_known else f"{kind.__module__}.{kind.__name__}"}
    return json | {"shape": [int(size) for size in space.shape or ()], "dtype": str(space.dtype)}


def both_to_json(observation_space: object, action_space: object) -> Json:
    """What `Rows` takes."""
    return {
        "observation": to_json(observation_space, bounds=False),
        "action": to_json(action_space),
    }


def _dtype(json: Json) -> np.dtype[Any]:
    usual = {"Box": "float32", "MultiBinary": "int8"}.get(json["type"], "int64")
    dtype: np.dtype[Any] = np.dtype(json.get("dtype", usual))
    return dtype


def _box_range(json: Json) -> tuple[NDArray[Any], NDArray[Any]]:
    """A missing bound is the end of the type's own range."""
    dtype, shape = _dtype(json), json["shape"]
    least: float = -math.inf
    most: float = math.inf
    if dtype.kind != "f":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)

    def read(key: str, missing: float) -> NDArray[Any]:
        if not isinstance(json.get(key), list):
            return np.full(shape, json.get(key, missing), dtype)
        values = [missing if value is None else min(max(value, least), most) for value in json[key]]
        return np.array(values, dtype).reshape(shape)

    return read("low", least), read("high", most)


def from_json(json: Json) -> spaces.Space[Any]:
    kind = json["type"]
    if kind == "Dict":
        return spaces.Dict([(key, from_json(member)) for key, member in json["spaces"]])
    if kind == "Tuple":
        return spaces.Tuple(from_json(member) for member in json["spaces"])
    if kind == "Box":
        return spaces.Box(*_box_range(json), dtype=_dtype(json).type)
    if kind == "Discrete":
        return spaces.Discrete(json["n"], start=json.get("start", 0))
    shape = json["shape"]
    if kind == "MultiBinary":
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    start = np.reshape(json["start"], shape) if "start" in json else None
    return spaces.MultiDiscrete(np.reshape(json["nvec"], shape), _dtype(json).type, start=start)


def _describe(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


class _Leaf:
    """A space that holds no others. Rows are [words], or [count, words] for a batch of values."""

    def __init__(self, json: Json, layout: Json, what: str) -> None:
        self.what = what
        self.kind: str = layout["kind"]
        self.shape = tuple(layout["shape"])
        self.dtype = _dtype(json)
        first = layout["offset"] * (4 if self.kind == "bytes" else 1)
        self.columns = slice(first, first + math.prod(self.shape))
        self.start = np.reshape(json["start"], self.shape) if np.any(json.get("start")) else None
        # Rounding to float32 may have moved a bound.
        needs_range = "low" in json and self.dtype != np.float32
        self.range = _box_range(json) if needs_range else None

    def view(self, rows: Floats) -> NDArray[Any]:
        words = rows.view(np.uint8) if self.kind == "bytes" else rows
        return words[..., self.columns].reshape(rows.shape[:-1] + self.shape)

    def pack(self, value: Any, rows: Floats) -> None:
        try:
            array = np.asarray(value)
        except ValueError:
            raise EnvError(f"{self.what} has parts of different shapes") from None
        if array.dtype.kind not in "fiub":
            raise EnvError(f"{self.what} is {_describe(value)}, and must hold only numbers")
        view = self.view(rows)
        if array.shape != view.shape:
            raise EnvError(f"{self.what} has shape {array.shape}, and its space has {view.shape}")
        if self.kind == "bytes" and array.dtype != np.uint8:
            self._check_bytes(array)
        view[...] = array if self.start is None else array - self.start

    def _check_bytes(self, array: NDArray[Any]) -> None:
        wrong = ~((array >= 0) & (array <= 255) & (array == np.floor(array)))
        if wrong.any():
            place = np.argwhere(wrong)[0].tolist()
            raise EnvError(
                f"element {place} of {self.what} is {array[tuple(place)]}, "
                "and its space has the whole numbers from 0 to 255"
            )

    def unpack(self, rows: Floats) -> Any:
        values = self.view(rows)
        if self.range is not None:
            wide = values.astype(np.float64)
            values = np.asarray(
                np.clip(wide if self.dtype.kind == "f" else wide.round(), *self.range)
            )
        values = values.astype(self.dtype)
        if self.start is not None:
            values += self.start.astype(self.dtype)
        return values[()] if self.kind == "choices" else values

    def unpack_each(self, rows: Floats) -> list[Any]:
        values = self.unpack(rows)
        if self.shape or self.kind == "choices":
            return list(values)
        return [np.asarray(value) for value in values]  # a Box holds arrays, even with no axes


class _Branch:
    """A Dict, or a Tuple, whose keys are its indices."""

    def __init__(self, members: dict[Any, "_Leaf | _Branch"], is_dict: bool, what: str) -> None:
        self.members, self.is_dict, self.what = members, is_dict, what

    def pack(self, value: Any, rows: Floats) -> None:
        if self.is_dict:
            if not isinstance(value, Mapping):
                raise EnvError(f"{self.what} is {_describe(value)}, and its space is a Dict")
            if value.keys() != self.members.keys():
                raise EnvError(
                    f"{self.what} has the keys {list(value)}, "
                    f"and its space has {list(self.members)}"
                )
        elif not isinstance(value, tuple | list) and np.ndim(value) == 0:
            raise EnvError(f"{self.what} is {_describe(value)}, and its space is a Tuple")
        elif len(value) != len(self.members):
            raise EnvError(
                f"{self.what} has {len(value)} members, and its space has {len(self.members)}"
            )
        for key, member in self.members.items():
            member.pack(value[key], rows)

    def _join(self, values: Any) -> Any:
        return dict(zip(self.members, values, strict=True)) if self.is_dict else tuple(values)

    def unpack(self, rows: Floats) -> Any:
        return self._join(member.unpack(rows) for member in self.members.values())

    def unpack_each(self, rows: Floats) -> list[Any]:
        columns = [member.unpack_each(rows) for member in self.members.values()]
        return [self._join(values) for values in zip(*columns, strict=True)]


def _tree(json: Json, leaves: Iterator[Json], role: str, path: str = "") -> _Leaf | _Branch:
    what = f"the {role} at {path[1:]}" if path else f"the {role}"
    if "spaces" not in json:
        return _Leaf(json, next(leaves), what)
    is_dict = json["type"] == "Dict"
    members = {
        key: _tree(member, leaves, role, f"{path}.{key}")
        for key, member in (json["spaces"] if is_dict else enumerate(json["spaces"]))
    }
    return _Branch(members, is_dict, what)


class Rows:
    """Moves values in and out of rows, which are float32 arrays of the library's layout.

    A batch is in Gymnasium's form: the space's structure, with a first axis on each leaf. A value
    of the wrong form is an EnvError. The library checks the numbers themselves.
    """

    seats = 0

    def __init__(self, spaces_json: Json) -> None:
        """From {"observation": SPACE, "action": SPACE}. ConfigError if lope cannot use them."""
        self.layout = _native.spaces_layout(spaces_json)
        self.observation_words: int = self.layout["observation"]["words"]
        self.action_words: int = self.layout["action"]["words"]
        self.spaces, own = spaces_json, masks.own_space(spaces_json["observation"])
        leaves = self.layout["observation"]["leaves"]
        self._observation = _tree(own, iter(leaves), "observation")
        self._action = _tree(spaces_json["action"], iter(self.layout["action"]["leaves"]), "action")
        self._masks = [
            _Leaf({"type": "Box"}, leaf, masks.KEY)
            for leaf in leaves
            if leaf["path"].partition(".")[0] == masks.KEY
        ]
        self.has_mask = bool(self._masks)
        self.lifts_mask = own is not spaces_json["observation"]  # from the info
        self._could_lift = masks.could_lift(spaces_json)

    def pack_last_observation(self, observation: Any, row: Floats, info: Any) -> None:
        """No action follows it, so it needs no mask. One that it has counts in its value."""
        self._observation.pack(observation, row)
        self.lift_mask(info if self.lifts_mask else None, row)

    def pack_observation(self, observation: Any, row: Floats, info: Any = None) -> None:
        """`info` is None if the mask is left for later."""
        self._observation.pack(observation, row)
        if self.lifts_mask and info is not None and not masks.is_in(info):
            raise EnvError(f"the info has no {masks.KEY}, though that of the first reset had one")
        self.lift_mask(info, row)

    def pack_observations(self, batch: Any, rows: Floats, info: Any = None) -> None:
        self._observation.pack(batch, rows)
        self.lift_mask(info, rows)

    def lift_mask(self, info: Any, rows: Floats) -> None:
        if self.lifts_mask:
            view, action = self._masks[0].view(rows), self.spaces["action"]
            view[...] = masks.is_in(info) and masks.flatten(info[masks.KEY], action, view.shape)
        elif info and self._could_lift and masks.is_in(info):
            raise EnvError(f"the info has an {masks.KEY}, so that of reset must have one too")

    def allow(self, actions: Floats, observations: Floats) -> Floats:
        """`actions`, with each choice replaced by the first that its observation's mask allows."""
        count, options = len(actions), masks.option_counts(self.spaces["action"])
        mask = np.hstack([leaf.view(observations).reshape(count, -1) for leaf in self._masks]) != 0
        firsts = [part.argmax(axis=1) for part in np.split(mask, np.cumsum(options)[:-1], axis=1)]
        return np.column_stack([actions[:, : -len(options)], *firsts]).astype(np.float32)

    def unpack_action(self, row: Floats) -> Any:
        """In the declared structure and types, sharing no memory with `row`."""
        return self._action.unpack(row)

    def unpack_actions(self, rows: Floats) -> Any:
        """As a batch."""
        return self._action.unpack(rows)

    def action_reader(self, rows: Floats) -> Callable[[], list[Any]]:
        """Gives the action in each of `rows`, whenever it is called."""
        action = self._action
        if isinstance(action, _Leaf) and action.start is None and action.range is None:
            view, dtype = action.view(rows), action.dtype
            if action.shape or action.kind == "choices":
                return lambda: (
                    [*view.astype(dtype)] if view.ndim > 1 else [*view.astype(dtype).flat]
                )
        return lambda: action.unpack_each(rows)

    def every_action(self) -> list[Any]:
        """In order, if the space is one Discrete of no great size. Otherwise none."""
        space = self.spaces["action"]
        if space["type"] != "Discrete" or space["n"] > 4096:
            return []
        return self._action.unpack_each(np.arange(space["n"], dtype=np.float32)[:, None])

    def plain_observations(self, rows: Floats) -> Floats | None:
        """`rows` in the shape of the observations, if each is one array of numbers."""
        leaf = self._observation
        if self.lifts_mask or not isinstance(leaf, _Leaf) or leaf.kind != "numbers":
            return None
        return leaf.view(rows)
