"""Soft actor-critic."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class SACConfig(AlgorithmConfig):
    """SAC's settings: `lope list options SAC` describes them."""


class SAC(Algorithm):
    run_name = "SAC"
    config_class = SACConfig
