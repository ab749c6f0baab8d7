"""RLlib's style of multi-agent environment, in which every value is a dict by agent."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

ALL = "__all__"

ByAgent = dict[Any, Any]
Step = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]


def _space_of(agent: Any, by_agent: Mapping[Any, Any] | None, single: Any) -> Any:
    if by_agent is not None:
        return by_agent[agent]
    is_by_agent = isinstance(single, gymnasium.spaces.Dict) and agent in single.spaces
    return single[agent] if is_by_agent else single


class _Count:
    """The length of a list, unless the environment has assigned a number of its own."""

    def __init__(self, attribute: str) -> None:
        self._attribute = attribute

    def __get__(self, env: object, owner: type | None = None) -> int:
        return len(getattr(env, self._attribute, ()))


class MultiAgentEnv(gymnasium.Env[Any, Any]):
    """The agents that are given an observation act in the next step.

    Set `observation_spaces` and `action_spaces` by agent, or `observation_space` and `action_space`
    for all. With the latter and no `possible_agents`, agents may have any ids.
    """

    observation_spaces: Mapping[Any, Any] | None = None
    action_spaces: Mapping[Any, Any] | None = None
    observation_space: Any = None
    action_space: Any = None
    agents: list[Any] = []  # noqa: RUF012 - for a subclass that never calls __init__
    possible_agents: list[Any] = []  # noqa: RUF012

    def __init__(self) -> None:
        if not self.agents:
            self.agents = sorted(getattr(self, "_agent_ids", []), key=str)
        if not self.possible_agents:
            self.possible_agents = list(self.agents)

    def step(self, action_dict: ByAgent) -> Step:  # type: ignore[override]
        """Observations, rewards, terminateds, truncateds and infos. "__all__" ends the episode."""
        raise NotImplementedError

    def get_observation_space(self, agent_id: Any) -> Any:
        return _space_of(agent_id, self.observation_spaces, self.observation_space)

    def get_action_space(self, agent_id: Any) -> Any:
        return _space_of(agent_id, self.action_spaces, self.action_space)

    def get_agent_ids(self) -> set[Any]:
        return set(self.possible_agents or vars(self).get("_agent_ids") or self.agents)

    num_agents = _Count("agents")
    max_num_agents = _Count("possible_agents")  # the most at once


def make_multi_agent(env_name_or_creator: str | Callable[[Any], Any]) -> type[MultiAgentEnv]:
    """A class whose `num_agents` agents, 0, 1 and so on, each play a copy of one environment."""

    class MultiEnv(MultiAgentEnv):
        def __init__(self, config: Any = None) -> None:
            super().__init__()
            config = copy.copy(config or {})
            self.possible_agents = list(range(config.pop("num_agents", 1)))
            self.agents = list(self.possible_agents)
            self.envs = [
                gymnasium.make(env_name_or_creator, **config)
                if isinstance(env_name_or_creator, str)
                else env_name_or_creator(config)
                for _ in self.agents
            ]
            self.observation_spaces = dict(enumerate(env.observation_space for env in self.envs))
            self.action_spaces = dict(enumerate(env.action_space for env in self.envs))
            if self.envs:
                self.metadata = getattr(self.envs[0], "metadata", {})

        def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
            self.agents = list(self.possible_agents)
            seeds = np.random.SeedSequence(seed or 0).generate_state(len(self.envs)) >> 1
            observations, infos = {}, {}
            for agent, env in enumerate(self.envs):
                own = None if seed is None else int(seeds[agent])
                observations[agent], infos[agent] = env.reset(seed=own, options=options)
            return observations, infos

        def step(self, action_dict: ByAgent) -> Step:  # type: ignore[override]
            outcome: Step = ({}, {}, {}, {}, {})
            for agent, action in action_dict.items():
                for values, value in zip(outcome, self.envs[agent].step(action), strict=True):
                    values[agent] = value
            close_up(self.agents, outcome)
            return outcome

        def render(self) -> Any:
            """The copies' pictures side by side, or None if they give none."""
            pictures: list[Any] = [env.render() for env in self.envs]
            are_arrays = all(isinstance(each, np.ndarray) for each in pictures)
            return np.hstack(pictures) if are_arrays else None

        def close(self) -> None:
            for env in self.envs:
                env.close()

    return MultiEnv


def close_up(playing: list[Any], outcome: Step) -> None:
    """Takes those that have ended out of `playing`, and sets "__all__" by who is left."""
    _, _, terminateds, truncateds, _ = outcome
    playing[:] = [each for each in playing if not (terminateds.get(each) or truncateds.get(each))]
    truncateds[ALL] = not playing and any(truncateds.values())
    terminateds[ALL] = not playing and not truncateds[ALL]
