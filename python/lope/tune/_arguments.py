"""Tune's arguments that lope cannot honour."""

from typing import Any

from lope.errors import ConfigError


def require(owner: str, name: str, value: Any, usual: Any, reason: str) -> None:
    """Refuses every value but `usual`, which is the one that describes what lope does."""
    if value != usual:
        raise ConfigError(f"{owner}({name}=...) is not supported: {reason}")
