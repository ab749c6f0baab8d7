"""An algorithm that the script drives, an iteration at a time."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from lope import _native
from lope._host import Host
from lope._results import with_aliases
from lope.algorithms.algorithm_config import AlgorithmConfig
from lope.errors import ConfigError


class Algorithm:
    run_name: ClassVar[str]  # the library's name for it
    config_class: ClassVar[type[AlgorithmConfig]]

    def __init_subclass__(cls) -> None:
        if "config_class" in vars(cls):
            cls.config_class.algo_class = cls

    def __init__(
        self,
        config: AlgorithmConfig | Mapping[str, Any] | None = None,
        env: Any = None,
        logger_creator: Any = None,
    ) -> None:
        self.config = self.config_class.from_dict(dict(config or {}))
        if env is not None:
            self.config.environment(env)
        if self.config.env is None:
            raise ConfigError("the config names no environment: call config.environment(env)")
        self._host = Host()
        self._trainer = _native.Trainer(self._host)
        document = {"run": self.run_name, "config": self.config._encode(self._host.objects)}
        self._trainer.create(f"{self.run_name}Config", document)

    def train(self) -> dict[str, Any]:
        with self._host.deferring_interrupts():
            return with_aliases(self._trainer.train())

    def save(self, checkpoint_dir: str | os.PathLike[str]) -> str:
        self._trainer.save(checkpoint_dir)
        return os.path.abspath(checkpoint_dir)

    def restore(self, checkpoint_path: str | os.PathLike[str]) -> None:
        self._trainer.restore(checkpoint_path)

    def stop(self) -> None:
        self._trainer.close()
