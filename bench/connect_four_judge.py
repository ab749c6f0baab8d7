"""Plays a policy against a random player, on boards that lope has no part in."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

GAMES = 1000  # moving first, and as many moving second
ROWS, COLUMNS = 6, 7


def has_four(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each of a batch of boards."""
    padded = np.pad(cells, ((0, 0), (0, 3), (3, 3)))
    found = np.zeros(len(cells), bool)
    for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]:
        shifted = [np.roll(padded, (-down * n, -right * n), (1, 2)) for n in range(4)]
        found |= np.all(shifted, axis=0).any(axis=(1, 2))
    return found


def share_won(act: Callable[[dict[str, Any]], Any], side: int) -> float:
    """`side` is 0 to move first."""
    random = np.random.default_rng(side)
    boards, wins = np.zeros((GAMES, ROWS, COLUMNS, 2), bool), 0  # the policy's pieces come first
    for move in range(ROWS * COLUMNS):
        free = ROWS - boards.sum(axis=(1, 3))
        player = (move + side) % 2
        if player == 0:
            columns = act({"observation": boards.astype(np.int8), "action_mask": np.sign(free)})
        else:
            columns = (random.random(free.shape) + (free > 0)).argmax(axis=1)
        games = np.arange(len(boards))
        if not free[games, columns].all():
            raise ValueError("a piece was put in a full column")
        boards[games, free[games, columns] - 1, columns, player] = True
        over = has_four(boards[..., player])
        wins += int(over.sum()) if player == 0 else 0
        boards = boards[~over]
        if not len(boards):
            break
    return wins / GAMES


if __name__ == "__main__":
    import lope

    policy = lope.Policy.load(sys.argv[1])
    won = [share_won(policy.act, side) for side in range(2)]
    json.dump({"games": GAMES, "won": won}, sys.stdout)
