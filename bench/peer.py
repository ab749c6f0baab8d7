"""Trains Stable-Baselines3 once, and prints {"steps", "seconds", "episode_return_mean"}.

Usage: python -m bench.peer (W1 | W2 | W1-LSTM | solve | atari) STEPS THREADS SEED LOG_FOLDER
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import FlattenExtractor, create_mlp
from stable_baselines3.common.vec_env import VecFrameStack

from bench import atari, recurrent
from bench.speed import SOLVED_RETURN
from bench.workload import Workload, load

STEPS_PER_LOG_ROW = 4000  # as lope
ZOO_SCHEDULE_STEPS = 100_000


def with_layers(space: Any, widths: list[int]) -> Any:
    """Hidden layers as a features extractor, which is what comes before sb3-contrib's LSTM."""
    extractor = FlattenExtractor(space)
    layers = create_mlp(extractor.features_dim, 0, widths, torch.nn.Tanh)
    extractor.flatten, extractor._features_dim = torch.nn.Sequential(*layers), widths[-1]
    return extractor


def same_as(workload: Workload, seed: int, *, remembers: bool = False) -> Any:
    config = workload.config
    widths = list(workload.widths)
    model: dict[str, Any] = {"net_arch": {"pi": widths, "vf": widths}}
    if remembers:
        model = {
            "features_extractor_class": with_layers,
            "features_extractor_kwargs": {"widths": widths},
            "share_features_extractor": False,
            "lstm_hidden_size": recurrent.UNITS,
            "net_arch": [],
        }
    return (RecurrentPPO if remembers else PPO)(
        "MlpLstmPolicy" if remembers else "MlpPolicy",
        make_vec_env(workload.env, config["num_envs_per_env_runner"], seed),
        policy_kwargs=model | {"activation_fn": torch.nn.Tanh},
        n_steps=config["rollout_fragment_length"],
        batch_size=config["minibatch_size"],
        n_epochs=config["num_epochs"],
        learning_rate=config["lr"],
        gamma=config["gamma"],
        gae_lambda=config["lambda"],
        clip_range=config["clip_param"],
        max_grad_norm=config["grad_clip"],
        vf_coef=config["vf_loss_coeff"],
        ent_coef=config["entropy_coeff"],
        seed=seed,
        device="cpu",
    )


def zoo_cartpole(steps: int, seed: int) -> Any:
    """RL Zoo's settings. Its schedules keep their length, however long the run may go on."""

    def falling(start: float) -> Callable[[float], float]:
        return lambda left: start * max(0.0, 1 - (1 - left) * steps / ZOO_SCHEDULE_STEPS)

    return PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8, seed),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        learning_rate=falling(0.001),
        gamma=0.98,
        gae_lambda=0.8,
        clip_range=falling(0.2),
        seed=seed,
        device="cpu",
    )


def zoo_atari(seed: int) -> Any:
    """RL Zoo's settings. Its schedules, over ten million steps, barely move in so short a run."""
    games = make_atari_env("ale_py:PongNoFrameskip-v4", 8, seed)
    return PPO(
        "CnnPolicy",
        VecFrameStack(games, 4),
        n_steps=128,
        batch_size=256,
        n_epochs=4,
        learning_rate=2.5e-4,
        clip_range=0.1,
        ent_coef=0.01,
        seed=seed,
        device="cpu",
    )


def mean_return(model: Any) -> float | None:
    """Over the last 100 episodes."""
    returns = [episode["r"] for episode in model.ep_info_buffer]
    return statistics.fmean(returns) if returns else None


def main() -> None:
    task, folder = sys.argv[1], sys.argv[5]
    steps, threads, seed = map(int, sys.argv[2:5])
    torch.set_num_threads(threads)
    if task == recurrent.TASK:
        model = same_as(load("W1"), seed, remembers=True)
    elif task == atari.TASK:
        model = zoo_atari(seed)
    else:
        model = zoo_cartpole(steps, seed) if task == "solve" else same_as(load(task), seed)
    model.set_logger(configure(folder, ["csv", "json", "tensorboard"]))

    def is_unsolved(*_: object) -> bool:
        return len(model.ep_info_buffer) < 100 or (mean_return(model) or 0) < SOLVED_RETURN

    start = time.perf_counter()
    model.learn(
        steps,
        callback=is_unsolved if task == "solve" else None,
        log_interval=math.ceil(STEPS_PER_LOG_ROW / (model.n_steps * model.n_envs)),
    )
    seconds = time.perf_counter() - start
    result = {"steps": model.num_timesteps, "seconds": seconds}
    print(json.dumps(result | {"episode_return_mean": mean_return(model)}))


if __name__ == "__main__":
    main()
