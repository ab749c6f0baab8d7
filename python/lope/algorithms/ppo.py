"""Proximal policy optimisation."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class PPOConfig(AlgorithmConfig):
    """PPO's settings: `lope list options PPO` describes them."""


class PPO(Algorithm):
    run_name = "PPO"
    config_class = PPOConfig
