"""Python objects in settings. The library and the stored files hold only their names.

The objects themselves reach other processes by cloudpickle, and are never stored.
"""

import ast
import contextlib
import functools
import math
import os
import sys
from collections import UserDict
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np

from lope.errors import ConfigError

PREFIX = "<python "


class Packed:
    """An object from another process. Its module is imported only if it is used."""

    def __init__(self, unpack: Callable[[], Any]) -> None:
        self.unpack = functools.cache(unpack)


class Registry(UserDict[str, Any]):
    """Objects by name, of which some may be packed."""

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        return value.unpack() if isinstance(value, Packed) else value


# What register_env and register_custom_model were given, by name.
registered_envs = Registry()
registered_models = Registry()


def search_working_folder() -> None:
    """Before importing a module that the user named or trusts, and no sooner.

    Python tries optional modules all the time, and the folder may be an experiment from elsewhere.
    It comes last, so that none of its files can take the place of an installed module.
    """
    with contextlib.suppress(FileNotFoundError):
        if "" not in sys.path and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())


def is_name(value: object) -> bool:
    return isinstance(value, str) and value.startswith(PREFIX) and value.endswith(">")


def _tuple_in(name: str) -> tuple[Any, ...] | None:
    """A tuple of plain values is spelled out in its name, so it needs no object to come back."""
    try:
        value = ast.literal_eval(name.removeprefix(PREFIX).removesuffix(">"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    return value if type(value) is tuple else None


class Objects:
    """One experiment's objects, by name. The same settings give the same names in every run."""

    def __init__(self) -> None:
        self.named: MutableMapping[str, Any] = {}
        self.envs: MutableMapping[str, Any] = Registry(registered_envs.data)
        self.models: MutableMapping[str, Any] = Registry(registered_models.data)

    def name(self, value: object) -> str:
        """Such as "<python MyEnv>", or "<python ndarray 2>" for a second of the same type."""
        if type(value) is tuple and _tuple_in(name := f"{PREFIX}{value!r}>") is not None:
            self.named[name] = value
            return name
        for name, known in self.named.items():
            if known is value:
                return name
        label = getattr(value, "__qualname__", None)
        if not isinstance(label, str):
            label = type(value).__qualname__
        name, count = f"{PREFIX}{label}>", 1
        while name in self.named:
            count += 1
            name = f"{PREFIX}{label} {count}>"
        self.named[name] = value
        return name

    def encode(self, value: Any) -> Any:
        """`value` as JSON, with a name for each part that JSON cannot hold. Tuples become lists."""
        if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
            value = value.item()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if value is None or type(value) in (bool, str):
            return value
        if type(value) is int and -(2**63) <= value < 2**63:
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) in (list, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping) and self._is_plain(value):
            return {key: self.encode(item) for key, item in value.items()}
        return self.name(value)

    @staticmethod
    def _is_plain(mapping: Mapping[Any, Any]) -> bool:
        return isinstance(mapping, dict) and all(type(key) is str for key in mapping)

    def decode(self, value: Any) -> Any:
        """Puts the objects back."""
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if isinstance(value, dict):
            return {key: self.decode(item) for key, item in value.items()}
        if not is_name(value):
            return value
        if (spelled := _tuple_in(value)) is not None:
            return spelled
        if value not in self.named:
            raise ConfigError(
                f"these settings hold {value}, and lope stores no code: "
                "pass the same object again, from Python"
            )
        return self.named[value]


# The objects behind each folder that this process has written, so that it can open them again.
_written: dict[str, Mapping[str, Any]] = {}


def remember(folder: str, objects: Objects) -> None:
    if objects.named:
        _written[os.path.realpath(folder)] = objects.named


def recall(path: str) -> Objects:
    """With the objects of the nearest remembered folder that holds `path`, if there is one."""
    objects = Objects()
    path = os.path.realpath(path)
    while path not in _written and path != os.path.dirname(path):
        path = os.path.dirname(path)
    objects.named.update(_written.get(path, {}))
    return objects
