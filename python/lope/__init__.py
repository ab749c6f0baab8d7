"""Reinforcement-learning training and hyperparameter tuning."""

from lope._native import VERSION as __version__

__all__ = ["__version__"]
