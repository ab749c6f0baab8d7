"""Giving a trainable large objects, or its share of the machine."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from lope.errors import ConfigError
from lope.tune.trainable import Trainable


@dataclasses.dataclass(frozen=True)
class WithResources:
    trainable: Any
    resources: dict[str, float]  # as resources_per_trial


class PlacementGroupFactory(dict[str, float]):
    """The sum of its bundles, since a trial lies on one machine whatever the strategy."""

    def __init__(self, bundles: Iterable[Mapping[str, float]] = (), strategy: str = "PACK") -> None:
        super().__init__()
        for bundle in bundles:
            for key, amount in bundle.items():
                self[key.lower()] = self.get(key.lower(), 0) + amount


def with_resources(trainable: Any, resources: Mapping[str, float]) -> WithResources:
    """Each trial holds this many of "cpu" and "gpu". "memory" has no effect."""
    if not isinstance(resources, Mapping):
        raise ConfigError(
            'resources must be a dict such as {"cpu": 2, "gpu": 0.5}, the same for every trial'
        )
    asked = {key.lower(): amount for key, amount in resources.items()}
    held = {key: amount for key, amount in asked.items() if key != "memory" and amount}
    if asked.get("gpu") == 0:
        held["gpu"] = 0
    if isinstance(trainable, WithResources):
        trainable = trainable.trainable
    return WithResources(trainable, held)


def with_parameters(trainable: Any, **parameters: Any) -> Any:
    """Passes `parameters` to a function, or to a class's `setup`. They are never stored."""
    if isinstance(trainable, WithResources):
        inner = with_parameters(trainable.trainable, **parameters)
        return WithResources(inner, trainable.resources)
    wrapped: Any
    if isinstance(trainable, type) and issubclass(trainable, Trainable):

        def setup(self: Any, config: dict[str, Any], **more: Any) -> None:
            trainable.setup(self, config, **parameters, **more)

        wrapped = type(trainable.__name__, (trainable,), {"setup": setup})
    elif callable(trainable) and not isinstance(trainable, type):
        wrapped = functools.partial(trainable, **parameters)
    else:
        raise ConfigError(f"with_parameters takes a function or a Trainable class: {trainable!r}")
    # A stored experiment knows its trainable by this.
    wrapped.__qualname__ = getattr(trainable, "__qualname__", type(trainable).__qualname__)
    return wrapped
