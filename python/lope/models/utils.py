"""Layers by name."""

from typing import Any

from lope.errors import ConfigError


def get_activation_fn(name: Any = None, framework: str = "torch") -> Any:
    """The class in torch.nn of that name, in any case. None for "linear"; a callable as it is."""
    if name is None or callable(name):
        return name
    from torch import nn

    classes = {key.lower(): getattr(nn, key) for key in nn.modules.activation.__all__}
    classes |= {"swish": nn.SiLU, "linear": None}
    key = str(name).lower().replace("_", "")
    if key not in classes:
        raise ConfigError(f"torch.nn has no activation called {name!r}")
    return classes[key]
