"""Helpers that scripts written for RLlib import."""

from lope.utils.annotations import override
from lope.utils.framework import try_import_torch

__all__ = ["override", "try_import_torch"]
