"""An action mask that comes in the info, where the library expects one in the observation.

It is lifted into the observation's space as its last leaf, `action_mask.from_info`. That name is
how a checkpoint remembers where the mask belongs.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lope.errors import EnvError

Json = dict[str, Any]

KEY = "action_mask"
_MARK = "from_info"
_OWN = "observation"  # the key of an observation that is no Dict


def _members(space: Json) -> list[tuple[Any, Json]]:
    return space["spaces"] if space["type"] == "Dict" else list(enumerate(space["spaces"]))


def _keys(space: Json) -> list[str]:
    return [key for key, _ in space["spaces"]] if space["type"] == "Dict" else []


def option_counts(action: Json) -> list[int]:
    """Of each of an action's choices."""
    if "spaces" in action:
        return [count for _, member in _members(action) for count in option_counts(member)]
    if action["type"] == "MultiBinary":
        return [2] * math.prod(action["shape"])
    return [action["n"]] if "n" in action else action.get("nvec", [])


def could_lift(both: Json) -> bool:
    """Whether a mask in the info would mean anything for these spaces."""
    return KEY not in _keys(both["observation"]) and bool(option_counts(both["action"]))


def is_in(info: object) -> bool:
    return isinstance(info, Mapping) and info.get(KEY) is not None


def lifted(both: Json) -> Json:
    own = both["observation"]
    mask = {"type": "Box", "shape": [sum(option_counts(both["action"]))], "dtype": "uint8"}
    members = [[_OWN, own]] if _keys(own) in ([], [_OWN]) else own["spaces"]
    members = [*members, [KEY, {"type": "Dict", "spaces": [[_MARK, mask]]}]]
    return both | {"observation": {"type": "Dict", "spaces": members}}


def own_space(observation: Json) -> Json:
    """The environment's own, which is the same object unless a mask was lifted into it."""
    keys = _keys(observation)
    if keys[-1:] != [KEY] or _keys(observation["spaces"][-1][1]) != [_MARK]:
        return observation
    members = observation["spaces"][:-1]
    own: Json = members[0][1] if keys[:-1] == [_OWN] else {"type": "Dict", "spaces": members}
    return own


def _parts(mask: Any, action: Json | None, batch: tuple[int, ...]) -> list[NDArray[Any]]:
    """Gymnasium nests a mask as its action is nested, with an array for each choice."""
    members = dict(_members(action)) if action and "spaces" in action else {}
    if isinstance(mask, Mapping):
        wanted = [key for key, member in members.items() if option_counts(member)]
        return [part for key in wanted for part in _parts(mask[key], members[key], batch)]
    if isinstance(mask, tuple) and not np.isscalar(mask[0]):
        pairs = [(each, members.get(place)) for place, each in enumerate(mask) if each is not None]
        return [part for each, member in pairs for part in _parts(each, member, batch)]
    array = np.asarray(mask)
    if batch and array.dtype == object:  # a vector environment's, with None for a copy without one
        given = np.array([each is not None for each in array])
        rows = np.stack([np.concatenate(_parts(each, action, ())) for each in array[given]])
        array = np.zeros((len(given), rows.shape[1]), rows.dtype)
        array[given] = rows
    return [array.reshape(*batch, -1)]


def flatten(mask: Any, action: Json, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Whether each option is allowed. `shape` is [options], or [count, options] for a batch."""
    try:
        if type(mask) is not np.ndarray or mask.shape != shape:
            mask = np.concatenate(_parts(mask, action, shape[:-1]), axis=-1)
    except (LookupError, TypeError, ValueError):
        raise EnvError(f"the {KEY} is {mask!r:.80}, which does not fit the action space") from None
    if mask.shape != shape:
        raise EnvError(
            f"the {KEY} has {mask.shape[-1]} elements, "
            f"and the action space has {shape[-1]} discrete options"
        )
    if mask.dtype.kind not in "fiub" or (mask.dtype.kind in "fi" and not (mask >= 0).all()):
        raise EnvError(f"the {KEY} is {mask!r:.80}, and must have 1 for allowed and 0 for not")
    allowed: NDArray[np.bool_] = mask != 0
    return allowed
