"""A task that needs memory and action masks. ppo-doors.yaml learns it."""

import gymnasium
import numpy as np
from gymnasium import spaces

DOORS, OPEN_DOORS, CORRIDOR = 8, 4, 5
WALK = DOORS  # the action after those that choose a door


class Doors(gymnasium.Env):
    """A sign shows the right door. After a corridor, it and three others at random are open.

    Only the first observation has the sign, and each open door is as likely to be right as the
    next, so a policy without memory averages 1/4. An action that the mask forbids is an error.
    """

    def __init__(self, config=None):
        self.action_space = spaces.Discrete(DOORS + 1)
        self.observation_space = spaces.Dict(
            sign=spaces.Box(0, 1, (DOORS,)), action_mask=spaces.MultiBinary(DOORS + 1)
        )

    def observe(self):
        sign, self.mask = np.zeros(DOORS, np.float32), np.zeros(DOORS + 1, np.int8)
        sign[self.right] = self.time == 0
        if self.time < CORRIDOR:
            self.mask[WALK] = 1
        else:
            offsets = self.np_random.choice(np.arange(1, DOORS), OPEN_DOORS - 1, replace=False)
            self.mask[[self.right, *(self.right + offsets) % DOORS]] = 1
        return {"sign": sign, "action_mask": self.mask.copy()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right, self.time = self.np_random.integers(DOORS), 0
        return self.observe(), {}

    def step(self, action):
        if not self.mask[action]:
            raise ValueError(f"the action {action} is not allowed")
        self.time += 1
        return self.observe(), float(action == self.right), bool(action != WALK), False, {}
