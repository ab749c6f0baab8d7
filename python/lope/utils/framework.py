"""Importing PyTorch where it may be missing."""

from typing import Any


def try_import_torch(error: bool = False) -> tuple[Any, Any]:
    """Gives `torch` and `torch.nn`. Without PyTorch both are None, or with `error` it raises."""
    try:
        import torch
    except ImportError:
        if error:
            raise
        return None, None
    return torch, torch.nn
