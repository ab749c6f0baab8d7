"""What environments are given, and the base of those with several agents."""

from typing import TYPE_CHECKING

from lope._aliases import lookup_for as _lookup_for
from lope.env.env_context import EnvContext

if TYPE_CHECKING:  # these need Gymnasium, which is imported when one is first used
    from lope.env.multi_agent_env import MultiAgentEnv
    from lope.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv

__all__ = ["EnvContext", "MultiAgentEnv", "ParallelPettingZooEnv", "PettingZooEnv"]

globals()["__getattr__"] = _lookup_for(__name__)
