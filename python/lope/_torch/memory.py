"""A recurrent module's state, which the engine keeps as one row that starts at zero."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lope.errors import ConfigError


class Memory:
    def __init__(self, module: nn.Module) -> None:
        self._label = type(module).__name__
        make = getattr(module, "get_initial_state", None)
        given = None if make is None else make()
        try:
            if not isinstance(given, list | tuple | None):
                raise TypeError
            parts = [torch.as_tensor(part) for part in given or []]
        except (TypeError, ValueError, RuntimeError):
            raise ConfigError(
                f"{self._label}.get_initial_state must return a list of tensors"
            ) from None
        if any(isinstance(part, nn.Parameter) and part.requires_grad for part in parts):
            raise ConfigError(f"{self._label}'s initial state is a parameter: make it a constant")
        self._shapes = [part.shape for part in parts]
        self.initial = torch.cat([torch.zeros(0), *(p.detach().float().ravel() for p in parts)])
        self.words = len(self.initial)

    def split(self, rows: Tensor) -> list[Tensor]:
        """As the module takes it."""
        parts = torch.split(rows, [shape.numel() for shape in self._shapes], dim=1)
        return [
            part.reshape(rows.shape[0], *shape).contiguous()
            for part, shape in zip(parts, self._shapes, strict=True)
        ]

    def check(self, state: Any, rows: int) -> list[Tensor]:
        """What the module returned, with each part in the shape that it takes."""
        if self.words == 0:
            if state is None or (isinstance(state, list | tuple) and len(state) == 0):
                return []
            raise ConfigError(
                f"{self._label} returns a recurrent state, so it must define get_initial_state()"
            )
        shapes = [(rows, *shape) for shape in self._shapes]
        if not (
            isinstance(state, list | tuple)
            and all(isinstance(part, Tensor) for part in state)
            and [[n for n in part.shape if n != 1] for part in state]
            == [[n for n in shape if n != 1] for shape in shapes]
        ):
            raise ConfigError(
                f"for {rows} sequences, {self._label}'s new state must be a list of tensors of "
                f"shapes {', '.join(str(list(shape)) for shape in shapes)}, as get_initial_state() "
                "says"
            )
        return [part.reshape(shape) for part, shape in zip(state, shapes, strict=True)]


class Pieces:
    """Sequences, cut where a row does not follow from the last, and padded to one length."""

    def __init__(self, breaks: NDArray[np.bool_], sequence: int) -> None:
        """`breaks` says of each row that the next starts afresh."""
        numbers = np.arange(len(breaks))
        starts = np.roll(breaks, 1) | (numbers % sequence == 0)
        self.firsts = np.flatnonzero(starts)
        self.lengths = np.diff(self.firsts, append=len(breaks))
        longest = self.lengths.max()
        piece = np.cumsum(starts) - 1
        self.places = piece * longest + numbers - self.firsts[piece]  # of each row, once padded
        steps = np.minimum(np.arange(longest), self.lengths[:, None] - 1)
        self.padded = (self.firsts[:, None] + steps).ravel()  # the padding repeats the last row
