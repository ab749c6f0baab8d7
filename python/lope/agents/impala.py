"""IMPALA, as it was named in 2021."""

from lope.agents import Trainer
from lope.algorithms import IMPALA, IMPALAConfig

__all__ = ["DEFAULT_CONFIG", "ImpalaTrainer"]

DEFAULT_CONFIG = IMPALAConfig().to_dict()


class ImpalaTrainer(Trainer, IMPALA):
    pass
