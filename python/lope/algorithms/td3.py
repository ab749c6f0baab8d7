"""Twin delayed deep deterministic policy gradients."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class TD3Config(AlgorithmConfig):
    """TD3's settings: `lope list options TD3` describes them."""


class TD3(Algorithm):
    run_name = "TD3"
    config_class = TD3Config
