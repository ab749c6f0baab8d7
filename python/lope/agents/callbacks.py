"""Callbacks, as they were named in 2021."""

from lope.algorithms.callbacks import DefaultCallbacks
from lope.algorithms.callbacks import make_multi_callbacks as MultiCallbacks

__all__ = ["DefaultCallbacks", "MultiCallbacks"]
