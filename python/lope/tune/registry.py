"""Names for environments and trainables."""

import difflib
from collections.abc import Callable
from typing import Any

from lope import _native, _objects
from lope.algorithms import Algorithm
from lope.errors import ConfigError

_trainables: dict[str, Any] = {}


def register_env(name: str, env_creator: Callable[..., Any]) -> None:
    """`env_creator` is called with the `env_config`, once for each copy of the environment."""
    if not isinstance(name, str) or not callable(env_creator):
        raise TypeError(
            "register_env takes a name and a function that makes the environment, "
            'as in register_env("mine", lambda config: MyEnv(config))'
        )
    _objects.registered_envs[name] = env_creator


def register_trainable(name: str, trainable: Any) -> None:
    """Lets `name` stand for a function or a Trainable class."""
    _trainables[name] = trainable


def get_trainable_cls(name: str) -> Any:
    """An algorithm's class, or what was registered."""
    known = Algorithm._by_name | _trainables
    if name in known:
        return known[name]
    if advice := _native.absent_algorithm(name):
        raise ConfigError(advice)
    nearest = difflib.get_close_matches(name.upper(), known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"there are: {', '.join(known)}"
    raise ConfigError(f"no algorithm or registered trainable is named {name!r}; {hint}")
