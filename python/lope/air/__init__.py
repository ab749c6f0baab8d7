"""The names that Tune's scripts take from ray.air. They are lope.tune's own."""

from lope.tune import Checkpoint, CheckpointConfig, FailureConfig, Result, RunConfig, session

__all__ = ["Checkpoint", "CheckpointConfig", "FailureConfig", "Result", "RunConfig", "session"]
