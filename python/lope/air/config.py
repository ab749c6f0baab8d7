"""The same classes, under the module in which ray.air defines them."""

from lope.tune import CheckpointConfig, FailureConfig, RunConfig

__all__ = ["CheckpointConfig", "FailureConfig", "RunConfig"]
