"""SAC, as it was named in 2021."""

from lope.agents import Trainer
from lope.algorithms import SAC, SACConfig

__all__ = ["DEFAULT_CONFIG", "SACTrainer"]

DEFAULT_CONFIG = SACConfig().to_dict()


class SACTrainer(Trainer, SAC):
    pass
