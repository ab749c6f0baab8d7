"""config.horizon, for an environment that Gymnasium's registry did not make."""

import functools
from collections.abc import Mapping
from typing import Any

from lope.env.multi_agent_env import ALL, MultiAgentEnv
from lope.env.wrappers.pettingzoo_env import PettingZooEnv


class Horizon:
    """Takes the place of one environment's step and reset.

    A wrapper would hide the environment's type, and Gymnasium's takes only a gymnasium.Env.
    """

    def __init__(self, env: Any, limit: int) -> None:
        self._step = env.step
        self._limit, self._elapsed = limit, 0
        self._has_agents = isinstance(env, MultiAgentEnv)
        self._settle = env._settle if isinstance(env, PettingZooEnv) else None
        own_reset = env.reset

        @functools.wraps(own_reset)  # whose signature tells of the old gym API
        def reset(*arguments: Any, **keywords: Any) -> Any:
            self._elapsed = 0
            return own_reset(*arguments, **keywords)

        env.step, env.reset = self.step, reset

    def step(self, action: Any) -> Any:
        """An outcome of another form is passed on, for the stepper to report."""
        outcome = self._step(action)
        self._elapsed += 1
        if (
            self._elapsed < self._limit
            or not isinstance(outcome, tuple | list)
            or len(outcome) != 5
        ):
            return outcome
        observation, reward, terminated, truncated, info = outcome
        if self._settle:
            self._settle((observation, reward, terminated, truncated, info))
        if not self._has_agents:
            truncated = True
        elif isinstance(truncated, Mapping):
            truncated = {**truncated, ALL: True}
        return observation, reward, terminated, truncated, info
