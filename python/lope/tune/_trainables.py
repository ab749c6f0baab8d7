"""What may be tuned: an algorithm, a function or a Trainable class."""

import dataclasses
import inspect
import re
from collections.abc import Mapping
from typing import Any

from lope._objects import Objects
from lope.algorithms import Algorithm, AlgorithmConfig
from lope.errors import ConfigError
from lope.tune import _spaces, registry
from lope.tune._wrappers import WithResources
from lope.tune.trainable import Trainable


def _refuse_overrides(algorithm: type[Algorithm]) -> None:
    """Trials train in the library, where no subclass's method would be called."""
    for kind in algorithm.__mro__[:-1]:
        methods = [name for name in vars(kind) if inspect.isroutine(getattr(kind, name))]
        if methods and not kind.__module__.startswith("lope."):
            raise ConfigError(
                f"{kind.__name__} defines {methods[0]}, which a trial of {algorithm.run_name} "
                "would never call; tune a function that builds the algorithm and reports on it"
            )


@dataclasses.dataclass(frozen=True)
class Subject:
    """A trainable as the user gave it, taken apart."""

    code: Any
    resources: dict[str, float]

    @classmethod
    def of(cls, trainable: Any) -> "Subject":
        if isinstance(trainable, WithResources):
            return cls(cls.of(trainable.trainable).code, trainable.resources)
        if isinstance(trainable, str):
            return cls.of(registry.get_trainable_cls(trainable))
        if hasattr(trainable, "run_name") and Algorithm in getattr(trainable, "__mro__", ()):
            _refuse_overrides(trainable)
        elif not (
            issubclass(trainable, Trainable) if isinstance(trainable, type) else callable(trainable)
        ):
            raise ConfigError(
                'the trainable must be a name such as "PPO", an algorithm\'s class, a function or '
                f"a subclass of Trainable, but is {trainable!r}"
            )
        return cls(trainable, {})

    @property
    def is_algorithm(self) -> bool:
        return isinstance(self.code, type) and issubclass(self.code, Algorithm)

    @property
    def label(self) -> str:
        """For a folder's name."""
        name = getattr(self.code, "__qualname__", type(self.code).__name__).rpartition(".")[2]
        return re.sub(r"[^A-Za-z0-9_]", "", name)[:40] or "trainable"

    def document(self, param_space: Any, objects: Objects) -> dict[str, Any]:
        """Its part of an experiment. Without `param_space`, that has no config."""
        document: dict[str, Any] = (
            {"run": self.code.run_name}
            if self.is_algorithm
            else {"trainable": objects.name(self.code)}
        )
        if self.resources:
            document["resources_per_trial"] = objects.encode(self.resources)
        if isinstance(param_space, AlgorithmConfig):
            param_space = param_space.to_dict()
        if param_space is None:
            return document
        if not isinstance(param_space, Mapping) or any(type(key) is not str for key in param_space):
            raise ConfigError(
                "param_space must be a dict with string keys or an algorithm's config, "
                f"but is {param_space!r}"
            )
        if self.is_algorithm:
            param_space = self.code.config_class.from_dict(param_space).to_dict()
        config = _spaces.encode_members(param_space, objects, is_users=not self.is_algorithm)
        return document | {"config": config}
