"""Advantage actor-critic."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class A2CConfig(AlgorithmConfig):
    """A2C's settings: `lope list options A2C` describes them."""


class A2C(Algorithm):
    run_name = "A2C"
    config_class = A2CConfig
