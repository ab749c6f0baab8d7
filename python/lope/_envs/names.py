"""What an `env` setting names."""

import difflib
import functools
import importlib
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from lope._envs import atari
from lope._objects import Objects, is_name
from lope.errors import ConfigError

Creator = EnvSpec | atari.Game | Callable[..., Any]

_VERSIONED = re.compile(r"(.*)-v(\d+)")


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _import(module: str, env: str) -> ModuleType:
    if not _is_dotted(module):
        raise ConfigError(f"in the environment {env!r}, {module!r} is not the name of a module")
    if "" not in sys.path and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # which the lope command does not have there
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # one that the module itself imports
        raise ConfigError(
            f"the environment {env!r} needs the module {module}, which is not installed, "
            "in the working folder or on PYTHONPATH"
        ) from None


def _find_spec(name: str, objects: Objects) -> EnvSpec:
    """Without a version, the latest."""
    registry = gymnasium.registry
    if name in registry:
        return registry[name]
    stem, version = match.groups() if (match := _VERSIONED.fullmatch(name)) else (name, None)
    versions = {
        int(match[2]): spec
        for known, spec in registry.items()
        if (match := _VERSIONED.fullmatch(known)) and match[1] == stem
    }
    if versions and version is None:
        return versions[max(versions)]
    if versions and int(version or 0) < max(versions):
        successor = versions[max(versions)].id
        raise ConfigError(f"the environment {name} is retired; its successor is {successor}")
    known = {each.lower(): each for each in sorted([*registry, *objects.envs])}
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"; the nearest known one is {known[nearest[0]]}" if nearest else ""
    raise ConfigError(
        f"unknown environment {name!r}{hint}. Allowed: an id from `lope list envs` or Gymnasium, "
        "a name given to register_env, module:Class, module:Id-v0 for an id that the module "
        "registers, or the path of a C plugin (.so)"
    )


def _find(env: str, objects: Objects) -> object:
    if env in objects.envs:
        return objects.envs[env]
    if is_name(env):
        return objects.decode(env)
    if game := atari.find(env):
        return game
    # Whatever imports a module here must count in lope_env_runs_code (src/env/catalog.h).
    module, colon, member = env.partition(":")
    if not colon:
        if "." not in env or not _is_dotted(env) or env in gymnasium.registry:
            return _find_spec(env, objects)
        module, _, member = env.rpartition(".")
    imported = _import(module, env)
    if not _is_dotted(member):
        return _find_spec(member, objects)
    try:
        return functools.reduce(getattr, member.split("."), imported)
    except AttributeError:
        if any(member in (spec.id, spec.name) for spec in gymnasium.registry.values()):
            return _find_spec(member, objects)
        nearest = difflib.get_close_matches(member, dir(imported), n=1)
        hint = f"; the nearest name in it is {nearest[0]}" if nearest else ""
        raise ConfigError(f"the module {module} has no environment {member}{hint}") from None


def resolve(env: str, objects: Objects) -> Creator:
    found = _find(env, objects)
    if isinstance(found, EnvSpec | atari.Game) or callable(found):
        return found
    raise ConfigError(
        f"the environment {env} is an instance of {type(found).__name__}, and lope makes its own "
        "copies: give a class, or a function that makes one"
    )
