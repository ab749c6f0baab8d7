"""Deep deterministic policy gradients."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class DDPGConfig(AlgorithmConfig):
    """DDPG's settings: `lope list options DDPG` describes them."""


class DDPG(Algorithm):
    run_name = "DDPG"
    config_class = DDPGConfig
