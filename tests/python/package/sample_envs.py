"""Environments for the tests. Runners import this module too."""

import json
import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

SMALL = {
    "num_envs_per_env_runner": 4,
    "train_batch_size": 96,
    "minibatch_size": 32,
    "num_epochs": 2,
    "min_sample_timesteps_per_iteration": 0,
    "model": {"fcnet_hiddens": [8]},
    "device": "cpu",
    "threads": 1,
}


class PuzzleError(Exception):
    """Pickle cannot make it again from its `args`."""

    def __init__(self, piece, reason):
        super().__init__(f"piece {piece} {reason}")
        self.piece = piece


class Walk(gymnasium.Env):
    """A random walk that actions push. It may fall over an edge, or run out of time."""

    def __init__(self, last_shift=0.0, edge=1.5):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = spaces.Discrete(3)
        self.last_shift, self.edge = last_shift, edge

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.normal(0, 0.3), 0
        return np.array([self.place, 0], np.float32), {}

    def step(self, action):
        self.time += 1
        self.place += 0.4 * (int(action) - 1) + self.np_random.normal(0, 0.3)
        fell, late = bool(abs(self.place) > self.edge), self.time == 7
        shift = self.last_shift if fell or late else 0
        return np.array([self.place + shift, self.time], np.float32), self.place, fell, late, {}


class Clock(gymnasium.Env):
    """Shows the time, and pays 1 a step. Its episodes last 2, 3 or 4 steps, by its first seed."""

    def __init__(self):
        self.observation_space = spaces.Box(0, 1000, (1,))
        self.action_space = spaces.Discrete(2)
        self.acted_on = []

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.length = 2 + seed % 3
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.acted_on.append(self.time)
        self.time += 1
        ended = self.time == self.length
        return np.array([1000 if ended else self.time], np.float32), 1.0, False, ended, {}


def vector(config):
    """Gymnasium's loop over Walks, as a class that lope cannot see through."""

    class Opaque(SyncVectorEnv):
        pass

    env = Opaque([Walk] * config.get("size", 4), autoreset_mode=AutoresetMode[config["mode"]])
    return VectorWrapper(env) if config.get("wrapped") else env


class Moody(gymnasium.Env):
    """Episodes of 5 steps that pay 1 each. One copy misbehaves in the third step of its second.

    With `once`, the path of a file, it does so only until that exists. Each copy appends what
    happens to it to the file `diary`.
    """

    def __init__(self, config):
        self.observation_space = spaces.Box(-9, 9, (2, 3))
        self.action_space = spaces.Box(-1, 1, (1,))
        self.config, self.episodes = config, 0
        self.copy = max(0, config.worker_index - 1) * config.num_envs + config.vector_index
        self.mood = config.get("mood") if self.copy == config.get("copy", 2) else None
        self.write("made", config.worker_index, config.vector_index, config.num_workers)
        if self.mood == "stillborn":
            os._exit(7)

    def write(self, *entry):
        if "diary" in self.config:
            with open(self.config["diary"], "a") as diary:
                diary.write(json.dumps([self.copy, os.getpid(), *entry]) + "\n")

    def close(self):
        self.write("closed")

    def number(self):
        return self.copy

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.write("seeded", seed)
        self.time = 0
        self.episodes += 1
        observation = np.zeros((2, 3), np.float32)
        if self.mood == "nan reset" and self.episodes == 2:
            observation[0, 1] = np.nan
        return observation if self.mood == "old reset" else (observation, {})

    def step(self, action):
        self.time += 1
        observation, reward = np.full((2, 3), self.time, np.float64), 1
        mood = self.mood if (self.episodes, self.time) == (2, 3) else None
        if mood and "once" in self.config:
            mood = None if os.path.exists(self.config["once"]) else mood
            Path(self.config["once"]).touch()
        match mood:
            case "nan" | "nan at end":
                observation[1, 2] = np.nan
            case "infinite reward":
                reward = np.inf
            case "no reward":
                reward = None
            case "flat":
                observation = observation.ravel()
            case "old step":
                return observation, reward, False, {}
            case "raises":
                raise PuzzleError(3, "is missing")
            case "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hangs":
                self.write("hanging")
                time.sleep(600)
        return observation, reward, self.time == 5 or mood == "nan at end", False, {}


def read_diary(path, event):
    """[copy, process, details...] for each entry of that kind, by copy and then by time."""
    entries = [json.loads(line) for line in Path(path).read_text().splitlines()]
    return sorted((e[:2] + e[3:] for e in entries if e[2] == event), key=lambda entry: entry[0])


gymnasium.register("Walk-v2", Walk, max_episode_steps=7, reward_threshold=-1000)
