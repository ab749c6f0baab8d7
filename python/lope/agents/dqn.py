"""DQN, as it was named in 2021."""

from lope.agents import Trainer
from lope.algorithms import DQN, DQNConfig

__all__ = ["DEFAULT_CONFIG", "DQNTrainer"]

DEFAULT_CONFIG = DQNConfig().to_dict()


class DQNTrainer(Trainer, DQN):
    pass
