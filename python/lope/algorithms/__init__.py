"""The algorithms, each in a module of its own."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig
from lope.algorithms.ppo import PPO, PPOConfig

__all__ = ["PPO", "Algorithm", "AlgorithmConfig", "PPOConfig"]
