"""PPO, as it was named in 2021."""

from lope.agents import Trainer
from lope.algorithms.ppo import PPO, PPOConfig

__all__ = ["DEFAULT_CONFIG", "PPOTrainer"]

DEFAULT_CONFIG = PPOConfig().to_dict()


class PPOTrainer(Trainer, PPO):
    pass
