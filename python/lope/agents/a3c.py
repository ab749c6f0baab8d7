"""A3C and A2C, as they were named in 2021."""

from lope.agents import Trainer
from lope.algorithms import A2C, A3C, A3CConfig

__all__ = ["DEFAULT_CONFIG", "A2CTrainer", "A3CTrainer"]

DEFAULT_CONFIG = A3CConfig().to_dict()


class A3CTrainer(Trainer, A3C):
    pass


class A2CTrainer(Trainer, A2C):
    pass
