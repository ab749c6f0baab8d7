"""Acting with what an algorithm has learned."""

from lope.policy.policy import Policy

__all__ = ["Policy"]
