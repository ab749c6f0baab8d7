"""What environments are given, and the base of those with several agents."""

import importlib
from typing import TYPE_CHECKING

from lope._aliases import lookup_for as _lookup_for
from lope.env.env_context import EnvContext

<<<<<<< python/lope/env/__init__.py
__all__ = ["EnvContext", "MultiAgentEnv", "ParallelPettingZooEnv", "PettingZooEnv"]

if TYPE_CHECKING:
    from lope.env.multi_agent_env import MultiAgentEnv
    from lope.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
else:

    def __getattr__(name: str) -> object:
        """These need Gymnasium, which is imported when one is first used."""
        if name not in __all__:
            raise AttributeError(f"module 'lope.env' has no attribute {name!r}")
        module = "multi_agent_env" if name == "MultiAgentEnv" else "wrappers.pettingzoo_env"
        return getattr(importlib.import_module(f"lope.env.{module}"), name)
=======
__all__ = ["EnvContext"]

globals()["__getattr__"] = _lookup_for(__name__)
>>>>>>> /tmp/t/.n
