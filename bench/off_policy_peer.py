"""Trains a peer on a workload that has a replay buffer, a stretch at a time.

Usage: python -m bench.off_policy_peer (stable_baselines3 | sbx) WORKLOAD LOG_FOLDER

For each line "STEPS THREADS" of its input, it takes that many steps and prints their seconds. At
the end of its input, it prints the mean return of an evaluation.
"""

import importlib
import os
import sys
import time
from typing import Any

import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure

from bench.off_policy import EPISODES, LEARNING_STARTS
from bench.workload import Workload, load

SEED, EPISODES_PER_LOG_ROW = 1, 20


def same_as(workload: Workload, library: str, horizon: int) -> Any:
    """`horizon` is the steps of which `exploration_fraction` is a share."""
    config = workload.config
    rollout, rows = config["rollout_fragment_length"], config["train_batch_size"]
    if workload.algorithm == "SAC":
        own = {"ent_coef": f"auto_{config['initial_alpha']}"}
    else:
        (_, first), (steps, last) = config["epsilon"]
        own = {
            "exploration_initial_eps": first,
            "exploration_final_eps": last,
            "exploration_fraction": steps / horizon,
            "target_update_interval": config["target_network_update_freq"],
            "max_grad_norm": config["grad_clip"],
        }
    return getattr(importlib.import_module(library), workload.algorithm)(
        "MlpPolicy",
        make_vec_env(workload.env, config["num_envs_per_env_runner"], SEED),
        policy_kwargs={"net_arch": list(workload.widths)},
        train_freq=rollout,
        batch_size=rows,
        gradient_steps=rollout * config["training_intensity"] // rows,
        learning_starts=config[LEARNING_STARTS],
        buffer_size=config["replay_buffer_config"]["capacity"],
        learning_rate=config["lr"],
        gamma=config["gamma"],
        tau=config["tau"],
        seed=SEED,
        device="cpu",
        **own,
    )


class Stretches:
    """A callback that holds the training up between one stretch and the next."""

    def __init__(self) -> None:
        self.left, self.start = 0, 0.0

    def begin(self) -> bool:
        words = sys.stdin.readline().split()
        if words:
            self.left = int(words[0])
            torch.set_num_threads(int(words[1]))
            self.start = time.perf_counter()
        return bool(words)

    def __call__(self, *_: object) -> bool:
        self.left -= 1
        if self.left > 0:
            return True
        print(time.perf_counter() - self.start, flush=True)
        return self.begin()


def main() -> None:
    library, name, folder = sys.argv[1:]
    os.environ["JAX_PLATFORMS"] = "cpu"
    workload, stretches = load(name), Stretches()
    horizon = 2 * workload.steps  # the input ends first
    model = same_as(workload, library, horizon)
    model.set_logger(configure(folder, ["csv", "json", "tensorboard"]))
    if stretches.begin():
        model.learn(horizon, callback=stretches, log_interval=EPISODES_PER_LOG_ROW)
    print(evaluate_policy(model, make_vec_env(workload.env, EPISODES, SEED + 1), EPISODES)[0])


if __name__ == "__main__":
    main()
