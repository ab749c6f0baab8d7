"""Multi-agent environments for the tests. Runners import this module too."""

import os
import signal
from pathlib import Path
from typing import ClassVar

import numpy as np
from gymnasium import spaces

from lope.env import MultiAgentEnv

SEEN = spaces.Box(-9, 9, (3,))


class Market(MultiAgentEnv):
    """Every agent earns from every move. bo is terminated and returns, cy joins late, and al is
    truncated early. With `turns`, one moves at a time. It refuses an action that its mask did not
    allow."""

    possible_agents: ClassVar = ["al", "bo", "cy"]
    observation_spaces: ClassVar = {"al": SEEN, "bo": SEEN, "cy": spaces.Box(-9, 9, (2,))}
    action_spaces: ClassVar = {"al": spaces.Discrete(4), "bo": spaces.Discrete(4)}
    action_spaces["cy"] = spaces.Discrete(3, start=1)

    def __init__(self, turns=False):
        self.turns = turns

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agents, self.time, self.masks = ["al", "bo"], 0, {}
        self.length = int(self.np_random.integers(7, 11))
        return self.show(self.movers())

    def movers(self):
        return [self.agents[self.time % len(self.agents)]] if self.turns else self.agents

    def show(self, agents):
        observations = {}
        for agent in agents:
            size, options = self.observation_spaces[agent].shape, self.action_spaces[agent].n
            observations[agent] = self.np_random.uniform(-1, 1, size).astype(np.float32)
            self.masks[agent] = np.ones(options, np.int8)
            self.masks[agent][self.np_random.choice(options, 2, replace=False)] = 0
        return observations, {agent: {"action_mask": self.masks[agent]} for agent in agents}

    def step(self, action_dict):
        assert list(action_dict) == self.movers()
        for agent, action in action_dict.items():
            assert self.masks[agent][action - self.action_spaces[agent].start]
        self.time += 1
        total = float(sum(action_dict.values()))
        rewards = {agent: total + self.possible_agents.index(agent) / 4 for agent in self.agents}
        is_over = self.time == self.length
        terminateds = {a: (a, self.time) == ("bo", 3) for a in self.agents}
        truncateds = {a: is_over or (a, self.time) == ("al", 6) for a in self.agents}
        leaving = [agent for agent in self.agents if terminateds[agent] or truncateds[agent]]
        self.agents = [agent for agent in self.agents if agent not in leaving]
        self.agents += {2: ["cy"], 5: ["bo"]}.get(self.time, [])
        observations, infos = self.show(leaving + ([] if is_over else self.movers()))
        for agent in leaving:
            infos[agent]["action_mask"][:] = 0
        return (
            observations,
            rewards,
            terminateds | {"__all__": False},
            truncateds | {"__all__": is_over},
            infos,
        )


class Stream(MultiAgentEnv):
    """An agent with a new id arrives at each step, lives for `life` steps, and should name the
    sign that it sees. `fuse` is a file: the process that removes it dies."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, life=3, length=12, fuse=None):
        self.life, self.length, self.fuse = life, length, fuse

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.births = 0, {"even_0": 0}
        return self.show(), {}

    def show(self):
        self.signs = {agent: int(self.np_random.integers(2)) for agent in self.births}
        return {agent: np.float32([2 * sign - 1]) for agent, sign in self.signs.items()}

    def step(self, action_dict):
        if self.fuse and self.time == 5 and Path(self.fuse).exists():
            Path(self.fuse).unlink(missing_ok=True)
            os.kill(os.getpid(), signal.SIGKILL)
        assert action_dict.keys() == self.births.keys()
        self.time += 1
        rewards = {agent: float(self.signs[agent] == at) for agent, at in action_dict.items()}
        ended = {agent: self.time - birth == self.life for agent, birth in self.births.items()}
        self.births = {agent: birth for agent, birth in self.births.items() if not ended[agent]}
        self.births[f"{'odd' if self.time % 2 else 'even'}_{self.time}"] = self.time
        return self.show(), rewards, ended | {"__all__": self.time == self.length}, {}, {}


BY_KIND = {"policies": ["pair", "cy"], "policy_mapping_fn": {"cy": "cy", "*": "pair"}}
