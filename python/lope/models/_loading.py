"""From a checkpoint back into the user's module."""

import os
from typing import TYPE_CHECKING, Any, TypeVar

from lope._checkpoints import Stored

if TYPE_CHECKING:
    from torch import nn

_Module = TypeVar("_Module", bound="nn.Module")


def load_into(module: _Module, checkpoint: Any, policy_id: str | None = None) -> _Module:
    """Overwrites the module's parameters and buffers with a checkpoint's, and returns it.

    `checkpoint` is a Checkpoint, or the path of a checkpoint, a trial or an experiment. If it does
    not fit, ConfigError is raised and the module is left as it was.
    """
    from lope._torch.state import load_stored

    path = checkpoint if isinstance(checkpoint, str | os.PathLike) else checkpoint.path
    stored = Stored(path)
    tensors, prefix = stored.tensors, f"{stored.choose_policy(policy_id)}/model/"
    own = {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}
    load_stored(module, own)
    return module
