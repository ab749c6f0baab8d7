"""PPO and APPO, as they were named in 2021."""

from lope.agents import Trainer
from lope.algorithms import APPO, PPO, PPOConfig

__all__ = ["DEFAULT_CONFIG", "APPOTrainer", "PPOTrainer"]

DEFAULT_CONFIG = PPOConfig().to_dict()


class PPOTrainer(Trainer, PPO):
    pass


class APPOTrainer(Trainer, APPO):
    pass
