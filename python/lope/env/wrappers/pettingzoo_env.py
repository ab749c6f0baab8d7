"""PettingZoo's two APIs. lope applies these itself to an environment that comes without one."""

from collections.abc import Mapping
from typing import Any

from gymnasium import spaces

from lope.env.multi_agent_env import ByAgent, MultiAgentEnv, Step, close_up
from lope.errors import EnvError


class _Wrapper(MultiAgentEnv):
    def __init__(self, env: Any) -> None:
        self.env = env
        self.possible_agents = list(getattr(env, "possible_agents", ()))
        self.agents = list(self.possible_agents)
        if self.agents:
            self.observation_spaces = {agent: env.observation_space(agent) for agent in self.agents}
            self.action_spaces = {agent: env.action_space(agent) for agent in self.agents}
            self.observation_space = spaces.Dict(dict(self.observation_spaces))
            self.action_space = spaces.Dict(dict(self.action_spaces))
        if type(most := getattr(env.unwrapped, "max_num_agents", None)) is int:
            vars(self)["max_num_agents"] = most

    def get_observation_space(self, agent_id: Any) -> Any:
        return self.env.observation_space(agent_id)

    def get_action_space(self, agent_id: Any) -> Any:
        return self.env.action_space(agent_id)

    @property
    def get_sub_environments(self) -> Any:
        return self.env.unwrapped

    def _follow(self, outcome: Step) -> Step:
        """An agent that the environment has dropped with no word of its end is terminated."""
        _, rewards, terminateds, truncateds, _ = outcome
        present = dict.fromkeys(self.env.agents)
        for agent in self.agents:
            if agent not in present and not truncateds.get(agent):
                terminateds[agent] = True
        self.agents = list(present)
        close_up(self.agents, outcome)
        for agent in self.agents:  # one that has just joined may not be due yet
            rewards.setdefault(agent, 0.0)
        return outcome

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class PettingZooEnv(_Wrapper):
    """Around an AECEnv. A step is one agent's move, and the dead steps that follow it."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        self.env.reset(seed=seed, options=options)
        self._moved: set[Any] = set()  # of the living
        self.agents = list(self.env.agents)
        observations, _, _, _, infos = self._advance()
        self.agents = list(self.env.agents)
        return {agent: observations[agent] for agent in observations if agent in self.agents}, infos

    def step(self, action_dict: ByAgent) -> Step:  # type: ignore[override]
        self._moved.add(agent := self.env.agent_selection)
        self.env.step(action_dict[agent])
        return self._follow(self._advance())

    def _advance(self) -> Step:
        """To the next living agent. `last` gives all that one has earned since it last moved."""
        outcome: Step = ({}, {}, {}, {}, {})
        observations, _, terminateds, truncateds, _ = outcome
        env = self.env
        while env.agents:
            agent = env.agent_selection
            if agent in observations:
                raise EnvError(
                    f"the agent {agent!r} has ended, and is selected again after step(None); "
                    "that step must call _was_dead_step"
                )
            for values, value in zip(outcome, env.last(), strict=True):
                values[agent] = value
            if not (terminateds[agent] or truncateds[agent]):
                break
            self._moved.discard(agent)
            env.step(None)
        return outcome

    def _settle(self, outcome: Step) -> None:
        """For an episode that is cut short: adds what `last` would give those that are waiting."""
        observations, rewards, terminateds, _, infos = outcome
        env = self.env
        for agent in env.agents:
            if agent in self._moved and agent not in observations:
                observations[agent], infos[agent] = env.observe(agent), env.infos[agent]
                rewards[agent] = env._cumulative_rewards[agent]
                terminateds[agent] = env.terminations[agent]


class ParallelPettingZooEnv(_Wrapper):
    """Around a ParallelEnv."""

    @property
    def par_env(self) -> Any:
        return self.env

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        if not _are_dicts(result, 2):
            return result  # which lope refuses in its own words
        self.agents = list(self.env.agents)
        self._require(result[0])
        return {agent: result[0][agent] for agent in self.agents}, result[1]

    def step(self, action_dict: ByAgent) -> Any:
        result = self.env.step(action_dict)
        if not _are_dicts(result, 5):
            return result
        observations, rewards, terminateds, truncateds, infos = map(dict, result)
        observations.pop("common", None)
        for agent in [agent for agent in observations if agent not in action_dict]:
            if terminateds.get(agent) or truncateds.get(agent):  # PettingZoo lets this be repeated
                del observations[agent]
        outcome = self._follow((observations, rewards, terminateds, truncateds, infos))
        self._require(observations)
        return outcome

    def _require(self, observations: ByAgent) -> None:
        for agent in self.agents:
            if agent not in observations:
                raise EnvError(f"the agent {agent!r} is in env.agents, and has no observation")


def _are_dicts(result: object, count: int) -> bool:
    if not isinstance(result, tuple | list) or len(result) != count:
        return False
    return all(isinstance(each, Mapping) for each in result)
