"""From a Python config, with its spaces and objects, to the JSON of an experiment."""

import os
from collections.abc import Mapping
from typing import Any

from lope._objects import Objects
from lope.errors import ConfigError
from lope.tune.search.sample import Domain, Function

# A dict with only one of these keys is a space in a file. In Python it is the user's data.
_KEYWORDS = {
    *("choice", "repeat", "eval", "sample_from", "randn", "qrandn"),
    *("uniform", "quniform", "loguniform", "qloguniform"),
    *("randint", "qrandint", "lograndint", "qlograndint"),
}
SPACE_KEYWORDS = {"grid_search", *_KEYWORDS}
# An algorithm passes these on to the user's code.
_USERS_OPTIONS = ("env_config", "custom_model_config")


def _is_grid(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["grid_search"]


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Domain):
        return list(value._form().values())
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def _holds_space(value: Any) -> bool:
    return isinstance(value, Domain) or _is_grid(value) or any(map(_holds_space, _parts(value)))


def grid_size(value: Any) -> int:
    """The number of points in all the grids of a config."""
    size = len(value["grid_search"]) if _is_grid(value) else 1
    for part in _parts(value):
        size *= grid_size(part)
    return size


def encode(value: Any, objects: Objects, *, is_users: bool) -> Any:
    """`is_users` if the value reaches the user's own code, which must get it as it was given."""
    if isinstance(value, Function):
        return {"sample_from": objects.name(value.func)}
    if isinstance(value, Domain) or _is_grid(value):
        ((keyword, argument),) = (value._form() if isinstance(value, Domain) else value).items()
        if keyword == "grid_search" and not isinstance(argument, str):
            argument = list(argument)
        return {keyword: encode(argument, objects, is_users=is_users)}
    if is_users and isinstance(value, tuple | os.PathLike) and not _holds_space(value):
        return objects.name(value)
    if type(value) in (list, tuple):
        return [encode(item, objects, is_users=is_users) for item in value]
    if isinstance(value, dict) and all(type(key) is str for key in value):
        if is_users and len(value) == 1 and value.keys() <= _KEYWORDS and not _holds_space(value):
            return objects.name(value)
        return encode_members(value, objects, is_users=is_users)
    if _holds_space(value):
        raise ConfigError(
            f"a search space cannot lie inside {value!r}: use a list, or a dict with string keys"
        )
    return objects.encode(value)


def encode_members(
    config: Mapping[str, Any], objects: Objects, *, is_users: bool
) -> dict[str, Any]:
    return {
        key: encode(item, objects, is_users=is_users or key in _USERS_OPTIONS)
        for key, item in config.items()
    }


def as_spaces(mutations: Any) -> Any:
    """PBT's mutations, in which a tuple is a list of values and a function draws a value."""
    if isinstance(mutations, Mapping) and not _is_grid(mutations):
        return {key: as_spaces(item) for key, item in mutations.items()}
    if isinstance(mutations, tuple | range):
        return list(mutations)
    return Function(mutations) if callable(mutations) else mutations
