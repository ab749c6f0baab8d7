"""DDPG and TD3, as they were named in 2021."""

from lope.agents import Trainer
from lope.algorithms import DDPG, TD3, DDPGConfig

__all__ = ["DEFAULT_CONFIG", "DDPGTrainer", "TD3Trainer"]

DEFAULT_CONFIG = DDPGConfig().to_dict()


class DDPGTrainer(Trainer, DDPG):
    pass


class TD3Trainer(Trainer, TD3):
    pass
