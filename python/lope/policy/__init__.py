"""Acting with what an algorithm has learned."""

from lope.policy.policy import Policy, PolicySpec

__all__ = ["Policy", "PolicySpec"]
