"""Asynchronous advantage actor-critic."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class A3CConfig(AlgorithmConfig):
    """A3C's settings: `lope list options A3C` describes them."""


class A3C(Algorithm):
    run_name = "A3C"
    config_class = A3CConfig
