"""Code that hears what an algorithm does, and may add metrics to its results."""

from lope.callbacks.callbacks import RLlibCallback

__all__ = ["RLlibCallback"]
