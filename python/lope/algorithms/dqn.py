"""Deep Q-learning."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class DQNConfig(AlgorithmConfig):
    """DQN's settings: `lope list options DQN` describes them."""


class DQN(Algorithm):
    run_name = "DQN"
    config_class = DQNConfig
