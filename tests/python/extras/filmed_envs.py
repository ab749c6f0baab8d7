"""Environments whose pictures are known."""

import gymnasium
import numpy as np

from lope.env.multi_agent_env import make_multi_agent


def picture(step, side=12, noise=False):
    """Its first pixel counts the steps."""
    image = np.zeros((side, side, 3), np.uint8)
    if noise:
        image[:] = np.random.default_rng(step).integers(0, 256, image.shape)
    image[step % side, :, 2] = 200
    image[:2, :2] = (step % 256, step // 256, 0)
    return image


class Blind(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, config):
        self.length = config.get("length", 6)
        self.looks = config.get("looks", {})
        self.metadata = config.get("metadata", {})

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), np.random.rand(), self.steps == self.length, False, {}


class Counter(Blind):
    def render(self):
        return picture(self.steps, **self.looks)


class Floats(Blind):
    """It takes no render_mode, and draws only once the attribute is set."""

    def __init__(self):
        super().__init__({})

    def render(self):
        return picture(self.steps) / 255 if self.render_mode == "rgb_array" else None


class Words(Blind):
    def render(self):
        return "a text"


class Bare:
    """It is no gymnasium.Env, and has no render."""

    observation_space, action_space = Blind.observation_space, Blind.action_space
    __init__, reset, step = Blind.__init__, Blind.reset, Blind.step


Copies = make_multi_agent(Counter)


def vector():
    made = gymnasium.vector.SyncVectorEnv([lambda: Counter({})] * 2)
    return gymnasium.vector.VectorWrapper(made)


np.random.seed(0)
