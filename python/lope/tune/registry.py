"""Names for environments and trainables."""

from collections.abc import Callable
from typing import Any

from lope import _objects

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
