"""Asynchronous proximal policy optimisation."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class APPOConfig(AlgorithmConfig):
    """APPO's settings: `lope list options APPO` describes them."""


class APPO(Algorithm):
    run_name = "APPO"
    config_class = APPOConfig
