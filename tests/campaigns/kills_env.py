"""A Python environment whose state a checkpoint does not miss, since lope cannot save it."""

import gymnasium
import numpy as np


class Corridor(gymnasium.Env):
    """Draws no random numbers, and ends its episodes together with a rollout."""

    observation_space = gymnasium.spaces.Box(0, 4, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.zeros(2, np.float32)  # the time and the place
        return self.state.copy(), {}

    def step(self, action):
        self.state += (1, action)
        return self.state.copy(), float(self.state[1]), bool(self.state[0] == 4), False, {}
