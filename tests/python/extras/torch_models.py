"""Modules, an environment and small runs for the tests of custom models."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from safetensors.torch import load_file
from torch import nn

from lope.algorithms.ppo import PPO
from lope.models import TorchModelV2

MODEL = "default_policy/model/"


class Wired(nn.Module):
    """A few layers, and a forward pass that is given as a function."""

    def __init__(self, num_inputs, num_outputs, wiring, **extras):
        super().__init__()
        self.first = nn.Linear(num_inputs, 6)
        self.second = nn.Linear(6, 6)
        self.policy = nn.Linear(6, num_outputs)
        self.value = nn.Linear(6, 1)
        self.wiring = wiring
        for name, make in extras.items():
            setattr(self, name, make())

    def forward(self, observations):
        return self.wiring(self, observations)

    def heads(self, hidden):
        return self.policy(hidden), self.value(hidden)

    def finish(self, hidden):
        return self.heads(self.second(hidden).tanh())


def plain(m, x):
    return m.finish(m.first(x).tanh())


def wired(wiring=plain, **extras):
    return {"custom_model": Wired, "custom_model_config": {"wiring": wiring, **extras}}


class Classic(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.body = Wired(obs_space.shape[0], num_outputs, plain)

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value = self.body(input_dict["obs_flat"])
        return outputs, state

    def value_function(self):
        return self._value.squeeze(1)


class Mixed(gym.Env):
    """Every kind of space, at random. The second action is never allowed."""

    def __init__(self, config=None):
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.Dict(
            [
                ("place", spaces.Box(-1, 1, (2, 2))),
                ("mask", spaces.MultiBinary(3)),
                ("more", spaces.Tuple([spaces.Discrete(3, start=1), spaces.MultiDiscrete([2, 3])])),
            ]
        )

    def observe(self):
        return self.observation_space.sample() | {"mask": np.array([1, 0, 1], np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observe(), {}

    def step(self, action):
        return self.observe(), float(action), self.np_random.random() < 0.2, False, {}


def build(model, env="CartPole-v1", convert=True, **settings):
    config = {
        "num_envs_per_env_runner": 8,
        "train_batch_size": 64,
        "minibatch_size": 32,
        "num_epochs": 2,
        "min_sample_timesteps_per_iteration": 1,
        "lr": 0.003,
        "seed": 3,
        "device": "cpu",
        "model": model | {"convert_custom_model": convert},
    }
    return PPO(config=config | settings, env=env)


def saved(algorithm, folder):
    """The model's tensors, as another library reads them from a checkpoint."""
    algorithm.save_to_path(folder)
    tensors = load_file(folder / "state.safetensors")
    return {name.removeprefix(MODEL): tensors[name] for name in tensors if name.startswith(MODEL)}


def trained(algorithm, folder, iterations=1):
    for _ in range(iterations):
        algorithm.train()
    return saved(algorithm, folder)


def assert_same(first, second, within=0.0):
    torch.testing.assert_close(first, second, rtol=0, atol=within)
