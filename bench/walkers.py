"""BipedalWalker that writes down what it is asked to do, and doing the same again with no learner.

Usage: python -m bench.walkers FOLDER, which prints each process's steps a second as a list.

A step's cost depends on how the walker moves, so only the same actions are the same work.
"""

import json
import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

ENV = "BipedalWalker-v3"


def make() -> gymnasium.Env[Any, Any]:
    return gymnasium.make(ENV, disable_env_checker=True)  # as lope does


class Recorded(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, config: Any) -> None:
        super().__init__(make())
        self.file = Path(config["folder"], f"{config.worker_index}-{config.vector_index}.npz")
        self.actions: list[Any] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            self.first_seed = seed
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self.actions.append(action.tobytes())
        return self.env.step(action)

    def close(self) -> None:
        actions = np.frombuffer(b"".join(self.actions), np.float32).reshape(len(self.actions), -1)
        np.savez(self.file, seed=self.first_seed, actions=actions)
        super().close()


def replay(files: list[Path], start_together: Any) -> float:
    envs, plans = [make() for _ in files], []
    for env, file in zip(envs, files, strict=True):
        with np.load(file) as recording:
            env.reset(seed=int(recording["seed"]))
            plans.append(recording["actions"])
    turns = [pair for row in zip(*plans, strict=False) for pair in zip(envs, row, strict=True)]
    start_together.wait()
    start = time.perf_counter()
    for env, action in turns:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(turns) / (time.perf_counter() - start)


def main() -> None:
    by_runner: dict[str, list[Path]] = {}
    for file in sorted(Path(sys.argv[1]).glob("*.npz")):
        by_runner.setdefault(file.name.partition("-")[0], []).append(file)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(len(by_runner)) as pool:
        barrier = manager.Barrier(len(by_runner))
        print(json.dumps(pool.starmap(replay, [(own, barrier) for own in by_runner.values()], 1)))


if __name__ == "__main__":
    main()
