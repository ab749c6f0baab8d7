"""Runs the user's callbacks: `tell` for the learner, and `wrap` around each environment copy."""

from lope._callbacks.driver import tell
from lope._callbacks.runner import wants_episodes, wrap

__all__ = ["tell", "wants_episodes", "wrap"]
