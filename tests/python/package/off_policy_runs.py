"""Small runs of DQN, SAC, TD3 and DDPG, on an environment that writes down every transition."""

import contextlib
from dataclasses import dataclass

import gymnasium
import numpy as np
from env_training import tensors_of
from gymnasium import spaces

from lope import algorithms

SEED = 2**40 + 11
LOW, HIGH = np.float32([-1, 2]), np.float32([3, 2.5])


@dataclass
class Step:
    seen: np.ndarray
    allowed: np.ndarray
    numbers: np.ndarray  # as a policy has them, from -1 to 1
    choices: tuple
    reward: float
    then_seen: np.ndarray
    then_allowed: np.ndarray
    terminated: bool
    truncated: bool


class Diary(gymnasium.Env):
    """`options` has each choice's count. Actions decide only the reward.

    `masks` is "always", "but last" for none with an episode's last observation, or None.
    """

    def __init__(self, log, options=(), numbers=0, masks=None, shape=(3,), scale=1.0):
        self.log, self.options, self.masks, self.scale = log(), options, masks, scale
        self.low, self.high = LOW[:numbers], HIGH[:numbers]
        self.observation_space = spaces.Box(-9, 9, shape)
        parts = {"choices": spaces.MultiDiscrete(options)} if options else {}
        parts |= {"numbers": spaces.Box(self.low, self.high)} if numbers else {}
        self.action_space = spaces.Dict(parts)

    def show(self):
        self.seen = self.np_random.uniform(-1, 2, self.observation_space.shape).astype(np.float32)
        self.allowed = (self.np_random.random(sum(self.options)) < 0.5) | (not self.masks)
        for first, count in zip(np.cumsum([0, *self.options]), self.options, strict=False):
            self.allowed[first + self.np_random.integers(count)] = True
        return self.seen, {"action_mask": self.allowed} if self.masks else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show()

    def step(self, action):
        assert self.action_space.contains(action)
        given, choices = np.float64(action.get("numbers", [])), tuple(action.get("choices", ()))
        numbers = 2 * (given - self.low) / (self.high - self.low) - 1
        before = self.seen, self.allowed
        reward = float(self.scale * np.cos(numbers.sum() + sum(choices) + 2 * self.seen.flat[0]))
        fate = self.np_random.random()
        ends = fate < 0.12, 0.08 < fate < 0.22
        seen, info = self.show()
        if any(ends) and self.masks == "but last":
            self.allowed, info = np.zeros_like(self.allowed), {}
        self.log.append(Step(*before, numbers, choices, reward, seen, self.allowed, *ends))
        return seen, reward, *ends, info


# Whatever the tests depend on is given, so that lope's defaults may change.
COMMON = {
    "seed": SEED,
    "device": "cpu",
    "threads": 1,
    "num_envs_per_env_runner": 1,
    "rollout_fragment_length": 20,
    "train_batch_size": 30,
    "training_intensity": 4.5,
    "num_steps_sampled_before_learning_starts": 0,
    "min_sample_timesteps_per_iteration": 0,
    "observation_filter": "NoFilter",
    "replay_buffer_config": {"capacity": 4096, "type": "EpisodeReplayBuffer"},
    "exploration_config": {"random_timesteps": 0},
    "n_step": 1,
    "gamma": 0.9,
    "lr": 0.02,
    "grad_clip": None,
    "adam_epsilon": 1e-3,
    "td_error_loss_fn": "mse",
    "tau": 0.3,
    "target_network_update_freq": 0,
    "model": {"fcnet_hiddens": [6, 5], "fcnet_activation": "tanh"},
}
SMOOTHING = {"target_noise": 0.6, "target_noise_clip": 0.5}
OWN = {
    "DQN": {"double_q": True, "dueling": True, "epsilon": 0.5},
    "SAC": {"twin_q": True, "initial_alpha": 0.4, "target_entropy": "auto"},
    "TD3": {"twin_q": True, "policy_delay": 2, "smooth_target_policy": True, **SMOOTHING},
    "DDPG": {"twin_q": False, "policy_delay": 1, "smooth_target_policy": False},
}


def configure(run, **changes):
    """A change to a dict adds to it."""
    config = COMMON | OWN[run] | {"env_config": {}}
    merged = {key: config[key] | changes[key] for key in changes if type(config.get(key)) is dict}
    return config | changes | merged


@contextlib.contextmanager
def running(run, config, env=Diary):
    """The algorithm, and the list that its environments append to."""
    log = []
    own = {"env_config": config["env_config"] | {"log": lambda: log}}
    with getattr(algorithms, run)(config | own, env) as made:
        yield made, log


def state_of(made):
    """The policy's tensors in float64, without its name."""
    return {
        name.removeprefix("default_policy/"): tensor.astype(np.float64)
        for name, tensor in tensors_of(made).items()
        if not name.endswith("alpha/option")
    }


def learn(made):
    return made.train()["learners"]["default_policy"]
