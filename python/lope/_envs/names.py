"""What an `env` setting names."""

import ast
import difflib
import functools
import importlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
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
        "a name given to register_env, module:Class (maze:Maze is the class Maze in maze.py), "
        "module:Id-v0 for an id that the module registers, or the path of a C plugin (.so)"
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


def _first_environment(file: Path) -> str:
    """The name of a class that looks like one. The file is read, and not run."""
    try:
        statements = ast.parse(file.read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        statements = []
    for statement in statements:
        if isinstance(statement, ast.ClassDef) and any(
            isinstance(member, ast.FunctionDef) and member.name == "step"
            for member in statement.body
        ):
            return statement.name
    return "CLASS"


def _advice_for_file(env: str) -> str | None:
    """How to write `env`, if it is the name of a Python file, or of a module with no class."""
    name, colon, member = env.partition(":")
    file = Path(f"{name.removesuffix('.py')}.py")
    if (colon and _is_dotted(name) and not name.endswith(".py")) or not os.path.isfile(file):
        return None
    if not file.stem.isidentifier():
        return f"Python cannot import {file}: use only letters, digits and _ in its name"
    advice = (
        f"an environment in {file} is named by its module and its class, and not as {env!r}: "
        f"write {file.stem}:{member or _first_environment(file)}"
    )
    if os.path.samefile(file.parent, os.curdir):
        return advice
    return f"{advice}, with {file.parent} on PYTHONPATH"


def resolve(env: str, objects: Objects) -> Creator:
    try:
        found = _find(env, objects)
    except ConfigError:
        if advice := _advice_for_file(env):
            raise ConfigError(advice) from None
        raise
    if isinstance(found, EnvSpec | atari.Game) or callable(found):
        return found
    raise ConfigError(
        f"the environment {env} is an instance of {type(found).__name__}, and lope makes its own "
        "copies: give a class, or a function that makes one"
    )
