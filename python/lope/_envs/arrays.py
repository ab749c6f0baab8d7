"""The arrays through which the library and a batch's copies exchange a step."""

import mmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lope._envs.spaces import Floats, Rows

Words = NDArray[np.uint32]

# The bits of an ending, from src/formula/operations.h.
TERMINATED, TRUNCATED, ABANDONED = 1, 2, 4
LOST = TRUNCATED | ABANDONED
IDLE = TERMINATED | ABANDONED


class Arrays(NamedTuple):
    """A row a copy, in the order of src/env/external.h."""

    actions: Floats
    resting: Words
    observations: Floats
    final_observations: Floats
    rewards: Floats
    endings: Words
    elapsed: Words

    def cut(self, first: int, count: int) -> "Arrays":
        return Arrays._make(array[first : first + count] for array in self)


def _lengths(rows: Rows, copies: int) -> list[int]:
    observation = rows.observation_words
    return [copies * width for width in (rows.action_words, 1, observation, observation, 1, 1, 1)]


def size_of(rows: Rows, copies: int) -> int:
    """In bytes."""
    return 4 * sum(_lengths(rows, copies))


def lay_out(memory: bytearray | mmap.mmap, rows: Rows, copies: int) -> Arrays:
    ends = np.cumsum(_lengths(rows, copies))
    actions, resting, observations, final, rewards, endings, elapsed = np.split(
        np.frombuffer(memory, np.float32), ends[:-1]
    )
    return Arrays(
        actions.reshape(copies, -1),
        resting.view(np.uint32),
        observations.reshape(copies, -1),
        final.reshape(copies, -1),
        rewards,
        endings.view(np.uint32),
        elapsed.view(np.uint32),
    )
