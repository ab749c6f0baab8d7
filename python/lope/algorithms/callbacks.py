"""Callbacks, under the names of RLlib's older API stack."""

from collections.abc import Iterable

from lope._hooks import CallbackSet
from lope.callbacks import RLlibCallback

__all__ = ["DefaultCallbacks", "RLlibCallback", "make_multi_callbacks"]

DefaultCallbacks = RLlibCallback


def make_multi_callbacks(callback_class_list: Iterable[type[RLlibCallback]]) -> CallbackSet:
    return CallbackSet(tuple(callback_class_list), {})
