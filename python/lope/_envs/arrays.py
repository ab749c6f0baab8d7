"""The arrays through which the library and a batch's copies exchange a step."""

import mmap
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lope._envs.spaces import Floats

Words = NDArray[np.uint32]

# The bits of an ending, from src/formula/rollout_ops.h.
TERMINATED, TRUNCATED, ABANDONED, LIFE_LOST = 1, 2, 4, 8
LOST = TRUNCATED | ABANDONED
IDLE = TERMINATED | ABANDONED

_NAME_WORDS = 16  # LOPE_SEAT_NAME_BYTES


class Arrays(NamedTuple):
    """A row a copy, in the order of src/env/external.h."""

    actions: Floats
    resting: Words
    observations: Floats
    final_observations: Floats
    rewards: Floats
    endings: Words
    elapsed: Words
    seat_endings: Words
    occupants: Words
    due: Words
    names: Words

    def cut(self, first: int, count: int) -> "Arrays":
        return Arrays._make(array[first : first + count] for array in self)


class Sizes(Protocol):
    """Of a copy's rows."""

    seats: int  # 0 with one agent
    observation_words: int
    action_words: int


def _widths(sizes: Sizes) -> list[int]:
    observation, seats = sizes.observation_words, sizes.seats
    port = [sizes.action_words, 1, observation, observation, seats or 1, 1]
    return [*port, 1, seats, seats, seats, seats * _NAME_WORDS]


def size_of(sizes: Sizes, copies: int) -> int:
    """In bytes."""
    return 4 * copies * sum(_widths(sizes))


def lay_out(memory: bytearray | mmap.mmap, sizes: Sizes, copies: int) -> Arrays:
    ends = copies * np.cumsum(_widths(sizes))
    actions, resting, observations, final, rewards, endings, elapsed, *by_seat = np.split(
        np.frombuffer(memory, np.float32), ends[:-1]
    )
    return Arrays(
        actions.reshape(copies, -1),
        resting.view(np.uint32),
        observations.reshape(copies, -1),
        final.reshape(copies, -1),
        rewards.reshape(copies, -1) if sizes.seats else rewards,
        endings.view(np.uint32),
        elapsed.view(np.uint32),
        *(array.view(np.uint32).reshape(copies, -1) for array in by_seat),
    )
