"""One episode so far, as callbacks see it."""

import collections
import copy
import uuid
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
        self.id_ = self.episode_id = uuid.uuid4().hex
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

    env_steps = agent_steps = __len__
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
