"""What environments are given."""

from lope._aliases import lookup_for as _lookup_for
from lope.env.env_context import EnvContext

__all__ = ["EnvContext"]

globals()["__getattr__"] = _lookup_for(__name__)
