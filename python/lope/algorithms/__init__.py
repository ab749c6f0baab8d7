"""The algorithms, each in a module of its own."""

from lope.algorithms.a2c import A2C, A2CConfig
from lope.algorithms.a3c import A3C, A3CConfig
from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig
from lope.algorithms.appo import APPO, APPOConfig
from lope.algorithms.ddpg import DDPG, DDPGConfig
from lope.algorithms.dqn import DQN, DQNConfig
from lope.algorithms.impala import IMPALA, IMPALAConfig
from lope.algorithms.ppo import PPO, PPOConfig
from lope.algorithms.sac import SAC, SACConfig
from lope.algorithms.td3 import TD3, TD3Config

__all__ = [
    "A2C",
    "A3C",
    "APPO",
    "DDPG",
    "DQN",
    "IMPALA",
    "PPO",
    "SAC",
    "TD3",
    "A2CConfig",
    "A3CConfig",
    "APPOConfig",
    "Algorithm",
    "AlgorithmConfig",
    "DDPGConfig",
    "DQNConfig",
    "IMPALAConfig",
    "PPOConfig",
    "SACConfig",
    "TD3Config",
]
