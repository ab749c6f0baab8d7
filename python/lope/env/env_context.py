"""The argument of an environment that takes its config whole."""

from collections.abc import Mapping
from typing import Any


class EnvContext(dict[str, Any]):
    """An environment's `env_config`, and which copy it is for."""

    def __init__(
        self,
        env_config: Mapping[str, Any],
        worker_index: int = 0,
        vector_index: int = 0,
        *,
        num_workers: int = 0,
        num_envs: int = 1,
    ) -> None:
        super().__init__(env_config)
        self.worker_index = worker_index  # runners count from 1, and 0 is the learner's process
        self.vector_index = vector_index  # among the copies in that process
        self.num_workers = num_workers
        self.num_envs = num_envs  # how many copies that process holds
