"""Reinforcement-learning training and hyperparameter tuning."""

import importlib
from typing import TYPE_CHECKING

from lope import _aliases
from lope._cluster import get_gpu_ids, init, is_initialized, shutdown
from lope._native import VERSION as __version__

__all__ = ["Policy", "__version__", "get_gpu_ids", "init", "is_initialized", "shutdown"]

_aliases.install()

if TYPE_CHECKING:
    from lope.policy import Policy
else:

    def __getattr__(name: str) -> object:
        """Imports Policy, or a module such as lope.tune, when it is first used."""
        if name == "Policy":
            return importlib.import_module("lope.policy").Policy
        if name.isidentifier() and not name.startswith("_"):
            try:
                return importlib.import_module(f"lope.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"lope.{name}":
                    raise
        raise AttributeError(f"module 'lope' has no attribute {name!r}")
