"""From the engine's rows of features to observations as RLlib gives them to a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor

from lope._torch.graph import Leaf
from lope.models.modelv2 import restore_original_dimensions


def _leaves(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for child in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from _leaves(child)
    else:
        yield space


def _option_counts(leaf: spaces.Space[Any]) -> list[int]:
    if isinstance(leaf, spaces.MultiBinary):
        return [2] * spaces.flatdim(leaf)
    if isinstance(leaf, spaces.MultiDiscrete):
        return [int(count) for count in leaf.nvec.flat]
    return [spaces.flatdim(leaf)]


class Observations:
    def __init__(self, space: spaces.Space[Any], unseen: int = 0) -> None:
        """The last `unseen` features are a mask from the info, which is not for the model."""
        self.space, self._unseen = space, unseen
        self.features = 0
        self.leaves: list[Leaf] = []
        # The engine makes a bit one-hot like any other choice. A model sees only its second half.
        shown: list[int] = []
        for leaf in _leaves(space):
            first, has_bits = self.features, isinstance(leaf, spaces.MultiBinary)
            self.features += sum(_option_counts(leaf))
            is_box = isinstance(leaf, spaces.Box)
            options = () if is_box else tuple(_option_counts(leaf))
            has_bytes = is_box and leaf.dtype == np.uint8
            self.leaves.append(Leaf(first, self.features, leaf.shape or (), options, has_bytes))
            shown += range(first + has_bits, self.features, 1 + has_bits)
        if unseen:
            self.leaves.append(Leaf(self.features, self.features + unseen, (unseen,), (), True))
            self.features += unseen
        self._shown = torch.tensor(shown) if len(shown) < self.features else None

    def rllib_space(self) -> spaces.Space[Any]:
        """A Box: for any other space a flat one, which has that as its `original_space`."""
        if isinstance(self.space, spaces.Box):
            return self.space
        is_shaped = isinstance(self.space, spaces.MultiBinary)
        shape = self.space.shape if is_shaped else (spaces.flatdim(self.space),)
        box = spaces.Box(-1.0, 1.0, shape)
        vars(box)["original_space"] = self.space
        return box

    def flat(self, features: Tensor) -> Tensor:
        return features if self._shown is None else features[:, self._shown]

    def structured(self, flat: Tensor) -> Any:
        if isinstance(self.space, spaces.Box | spaces.MultiBinary):
            return flat.reshape(flat.shape[0], *self.space.shape)
        return restore_original_dimensions(flat, self.space)

    def probe(self, rows: int) -> Tensor:
        """Features that the space could give, the same every time."""
        generator = np.random.default_rng(rows)
        parts: list[NDArray[Any]] = []
        mask = self.space.get("action_mask") if isinstance(self.space, spaces.Dict) else None
        masks = [] if mask is None else [id(leaf) for leaf in _leaves(mask)]
        for leaf in _leaves(self.space):
            if isinstance(leaf, spaces.Box) and id(leaf) in masks:  # a model may take its logarithm
                parts.append(np.ones((rows, spaces.flatdim(leaf))))
            elif isinstance(leaf, spaces.Box):
                values = generator.normal(size=(rows, *leaf.shape)).clip(leaf.low, leaf.high)
                parts.append(values.astype(leaf.dtype).reshape(rows, -1))
            else:
                for count in _option_counts(leaf):
                    parts.append(generator.integers(count, size=(rows, 1)) == np.arange(count))
        parts.append(np.ones((rows, self._unseen)))
        return torch.tensor(np.concatenate(parts, axis=1), dtype=torch.float32)
