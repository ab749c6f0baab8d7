"""Times one piece of work in this process, and prints {"steps", "seconds", "episode_return_mean"}.

Usage: python -m bench.in_python (built-in | gymnasium | bare | bare-numpy) STEPS SEED

The first two train W1, on lope's CartPole or on Gymnasium's. The others only step
Gymnasium's, with actions that are Python's integers or NumPy's.
"""

import json
import sys
import time
from typing import Any

import gymnasium
import numpy as np

from bench.workload import STEPS, Workload, load
from lope.algorithms.ppo import PPOConfig


def train(workload: Workload, env: Any, steps: int, seed: int) -> dict[str, Any]:
    start = time.perf_counter()
    settings = workload.config | {"seed": seed, "threads": 1, "device": "cpu"}
    algorithm = PPOConfig.from_dict(settings).environment(env).build_algo()
    while (result := algorithm.train())[STEPS] < steps:
        pass
    algorithm.stop()
    return {
        "seconds": time.perf_counter() - start,
        "steps": result[STEPS],
        "episode_return_mean": result["env_runners"]["episode_return_mean"],
    }


def step_only(workload: Workload, steps: int, seed: int, kind: Any) -> dict[str, Any]:
    """Replays actions that balance the pole, so that neither a policy nor many resets cost time."""
    count = workload.config["num_envs_per_env_runner"]
    envs = [gymnasium.make(workload.env) for _ in range(count)]
    plans = []
    for number, env in enumerate(envs):
        observation, plan = env.reset(seed=seed + number)[0], []
        for _ in range(steps // count):
            plan.append(kind(observation[2] + observation[3] > 0))
            observation, _, terminated, truncated, _ = env.step(plan[-1])
            if terminated or truncated:
                observation = env.reset()[0]
        env.reset(seed=seed + number)
        plans.append(plan)
    turns = [pair for row in zip(*plans, strict=True) for pair in zip(envs, row, strict=True)]

    start = time.perf_counter()
    for env, action in turns:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "steps": len(turns), "episode_return_mean": None}


def main() -> None:
    task, steps, seed = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    workload = load("W1")
    if task.startswith("bare"):
        result = step_only(workload, steps, seed, int if task == "bare" else np.int64)
    elif task == "gymnasium":  # the id alone would name lope's own
        result = train(workload, lambda _: gymnasium.make(workload.env), steps, seed)
    else:
        result = train(workload, workload.env, steps, seed)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
