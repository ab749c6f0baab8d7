"""Self-play at Connect Four, judged against a random player on boards that lope has no part in."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import ROOT, Harness, execute
from bench.report import Row
from bench.workload import STEPS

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


def against_a_random_player(harness: Harness) -> list[Row]:
    flags = ["--threads=1", *([f"--set=stop.{STEPS}=20000"] if harness.quick else [])]
    file = str(ROOT / "examples" / "ppo-connect-four.yaml")
    runs = [harness.train([file, *flags], seed) for seed in harness.seeds(3)]
    judge = [*harness.python(), "-m", __name__]
    shares = [execute([*judge, str(run.folder)])[0] for run in runs]
    rows = []
    for side, name in enumerate(["first", "second"]):
        won = [100 * each[side] for each in shares]
        figure, beside = f"{min(won):.1f}%", f"the worst of {len(runs)} seeds, in {GAMES:,} games"
        samples = {"won": won, "seconds": [run.seconds for run in runs]}
        rows.append(Row(f"Moving {name}", "wins 95%", figure, min(won) >= 95, beside, samples))
    return rows


if __name__ == "__main__":
    import lope

    policy = lope.Policy.load(sys.argv[1])
    json.dump([share_won(policy.act, side) for side in range(2)], sys.stdout)
