"""One episode so far, as callbacks see it."""

import collections
import copy
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Indices = int | slice | list[int] | None


def _pick(values: list[Any], indices: Indices) -> Any:
    if indices is None:
        return list(values)
    return [values[index] for index in indices] if isinstance(indices, list) else values[indices]


def _kept(value: Any) -> Any:
    """An environment may reuse its arrays and dicts."""
    if isinstance(value, dict):
        return {key: _kept(item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(_kept(item) for item in value)
    return copy.copy(value) if hasattr(value, "__array__") else value


class Episode:
    """It has one more observation and info than it has actions and rewards: the reset's."""

    def __init__(self) -> None:
        self.id_ = uuid.uuid4().hex
        self.episode_id: int | str = self.id_
        self.observations: list[Any] = []
        self.infos: list[Any] = []
        self.actions: list[Any] = []
        self.rewards: list[float] = []
        self.is_terminated = self.is_truncated = False
        self.total_reward = 0.0
        self.custom_data: dict[str, Any] = {}
        self.user_data = self.custom_data
        self.custom_metrics: dict[str, float] = {}  # reported as NAME_mean, _min and _max
        self.hist_data: dict[str, list[Any]] = collections.defaultdict(list)

    def add_env_reset(self, observation: Any, infos: Any) -> None:
        self.observations.append(_kept(observation))
        self.infos.append(_kept(infos))

    def add_env_step(self, action: Any, outcome: tuple[Any, ...]) -> None:
        observation, reward, terminated, truncated, infos = outcome
        self.add_env_reset(observation, infos)
        self.actions.append(_kept(action))
        self.rewards.append(float(reward))
        self.total_reward += self.rewards[-1]
        self.is_terminated, self.is_truncated = bool(terminated), bool(truncated)

    def __len__(self) -> int:
        return len(self.rewards)

    def agent_steps(self) -> int:
        return len(self)

    env_steps = __len__
    t = length = property(__len__)

    @property
    def is_done(self) -> bool:
        return self.is_terminated or self.is_truncated

    def get_return(self) -> float:
        return self.total_reward

    def get_observations(self, indices: Indices = None) -> Any:
        return _pick(self.observations, indices)

    def get_infos(self, indices: Indices = None) -> Any:
        return _pick(self.infos, indices)

    def get_actions(self, indices: Indices = None) -> Any:
        return _pick(self.actions, indices)

    def get_rewards(self, indices: Indices = None) -> Any:
        return _pick(self.rewards, indices)

    def last_observation_for(self, agent_id: Any = None) -> Any:
        return self.observations[-1]

    last_raw_obs_for = last_observation_for

    def last_info_for(self, agent_id: Any = None) -> Any:
        return self.infos[-1]

    def last_action_for(self, agent_id: Any = None) -> Any:
        return self.actions[-1] if self.actions else None

    def last_reward_for(self, agent_id: Any = None) -> float:
        return self.rewards[-1] if self.rewards else 0.0


class MultiAgentEpisode(Episode):
    """Its observations, infos and actions are a dict by agent a step, and its rewards their sums.

    Steps are recorded only if there are callbacks. `choose` maps an agent to a policy.
    """

    def __init__(self, number: int, choose: Callable[[Any, "MultiAgentEpisode"], str]) -> None:
        super().__init__()
        self.id_, self.episode_id = f"{number:032x}", number % 2**60
        self.agent_episodes: dict[Any, Episode] = {}
        self._choose = choose
        self._policies: dict[Any, str] = {}
        self._agent_rewards: list[dict[Any, float]] = []

    def module_for(self, agent_id: Any) -> str:
        if agent_id not in self._policies:
            self._policies[agent_id] = self._choose(agent_id, self)
        return self._policies[agent_id]

    policy_for = module_for

    def _forget(self, agent_id: Any) -> None:
        self._policies.pop(agent_id, None)

    def add_env_reset(self, observation: Any, infos: Any) -> None:
        super().add_env_reset(dict(observation), dict(infos))
        for agent, own in observation.items():
            episode = self.agent_episodes.setdefault(agent, Episode())
            episode.add_env_reset(own, infos.get(agent, {}))

    def add_env_step(self, action: Any, outcome: tuple[Any, ...]) -> None:
        observations, rewards, terminateds, truncateds, infos = outcome
        earned = {agent: float(reward) for agent, reward in rewards.items()}
        self._agent_rewards.append(earned)
        ends = terminateds.get("__all__"), truncateds.get("__all__")
        super().add_env_step(action, (observations, sum(earned.values()), *ends, infos))
        for agent, own in action.items():
            self.agent_episodes[agent].actions.append(_kept(own))
            self.agent_episodes[agent].rewards.append(0.0)
        for agent in [*earned, *observations]:
            episode = self.agent_episodes.setdefault(agent, Episode())
            episode.is_terminated = bool(terminateds.get(agent))
            episode.is_truncated = bool(truncateds.get(agent))
        for agent, reward in earned.items():
            episode = self.agent_episodes[agent]
            episode.total_reward += reward
            if episode.rewards:
                episode.rewards[-1] += reward

    @property
    def agent_ids(self) -> set[Any]:
        return set(self.agent_episodes)

    def get_agents(self) -> list[Any]:
        return list(self.agent_episodes)

    def agent_steps(self) -> int:
        return sum(map(len, self.agent_episodes.values()))

    @property
    def agent_rewards(self) -> dict[tuple[Any, str], float]:
        """Each agent's return, by the agent and its policy."""
        episodes = self.agent_episodes.items()
        return {(agent, self.module_for(agent)): own.total_reward for agent, own in episodes}

    def get_observations(self, indices: Indices = None, agent_ids: Any = None) -> Any:
        return _by_agent(_pick(self.observations, indices), agent_ids)

    def get_infos(self, indices: Indices = None, agent_ids: Any = None) -> Any:
        return _by_agent(_pick(self.infos, indices), agent_ids)

    def get_actions(self, indices: Indices = None, agent_ids: Any = None) -> Any:
        return _by_agent(_pick(self.actions, indices), agent_ids)

    def get_rewards(self, indices: Indices = None, agent_ids: Any = None) -> Any:
        return _by_agent(_pick(self._agent_rewards, indices), agent_ids)

    def _latest(self, part: str, agent: Any) -> Any:
        values = getattr(self.agent_episodes.get(agent), part, None)
        return values[-1] if values else None

    def last_observation_for(self, agent_id: Any = None) -> Any:
        return self._latest("observations", agent_id)

    last_raw_obs_for = last_observation_for

    def last_info_for(self, agent_id: Any = None) -> Any:
        return self._latest("infos", agent_id)

    def last_action_for(self, agent_id: Any = None) -> Any:
        return self._latest("actions", agent_id)

    def last_reward_for(self, agent_id: Any = None) -> float:
        return self._latest("rewards", agent_id) or 0.0


def _by_agent(picked: Mapping[Any, Any] | list[Any], agents: Any) -> dict[Any, Any]:
    """From one step's dict, or a list of them, which gives each agent a list."""
    if not isinstance(picked, Mapping):
        steps, picked = picked, collections.defaultdict(list)
        for step in steps:
            for agent, value in step.items():
                picked[agent].append(value)
    if agents is None:
        return dict(picked)
    wanted = agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
    return {agent: picked[agent] for agent in wanted if agent in picked}
