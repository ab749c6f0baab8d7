"""What environments are given."""

from lope.env.env_context import EnvContext

__all__ = ["EnvContext"]
