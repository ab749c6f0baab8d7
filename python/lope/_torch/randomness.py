"""The global generators that a model may draw from: seeded for it, and then put back."""

import contextlib
import pickle
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch


def outside_states() -> tuple[Any, bytes]:
    """Those of Python's generator and NumPy's, for comparing."""
    return random.getstate(), pickle.dumps(np.random.get_state())


class Randomness:
    def __init__(self) -> None:
        self.generators = [torch.default_generator]
        self.covers_outside = True  # Python's and NumPy's too, which costs more than a small model

    @contextlib.contextmanager
    def seeded(self, seed: int | None) -> Iterator[None]:
        if seed is None:
            yield
            return
        states = [generator.get_state() for generator in self.generators]
        outside = (random.getstate(), np.random.get_state()) if self.covers_outside else None
        try:
            for generator in self.generators:
                generator.manual_seed(seed)
            if outside:
                random.seed(seed)
                np.random.seed(divmod(seed, 2**32))
            yield
        finally:
            for generator, state in zip(self.generators, states, strict=True):
                generator.set_state(state)
            if outside:
                random.setstate(outside[0])
                np.random.set_state(outside[1])
