"""An actor-critic that learns while its runners sample, corrected by V-trace."""

from lope.algorithms.algorithm import Algorithm
from lope.algorithms.algorithm_config import AlgorithmConfig


class IMPALAConfig(AlgorithmConfig):
    """IMPALA's settings: `lope list options IMPALA` describes them."""


class IMPALA(Algorithm):
    run_name = "IMPALA"
    config_class = IMPALAConfig


# As RLlib once spelled them.
Impala, ImpalaConfig = IMPALA, IMPALAConfig
