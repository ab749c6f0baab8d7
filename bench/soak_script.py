"""A user's long script: runners, callbacks, evaluation and checkpoints. Prints how much it did.

Usage: python -m bench.soak_script SECONDS FOLDER
"""

import json
import os
import signal
import sys
import time
from typing import Any

import gymnasium
import numpy as np

from bench.workload import STEPS
from lope import Policy
from lope.algorithms.ppo import PPOConfig
from lope.callbacks.callbacks import RLlibCallback
from lope.env import EnvContext


class Drowsy(gymnasium.Wrapper[Any, Any, Any, Any]):
    """CartPole in short episodes, which leaves the processor to others. The second runner dies."""

    def __init__(self, config: EnvContext) -> None:
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=50))
        self.naps = config.worker_index > 0 and config.vector_index == 0
        self.dies_at = time.monotonic() + config["life_s"] if config.worker_index == 2 else np.inf

    def step(self, action: Any) -> Any:
        if self.naps:
            time.sleep(0.004)
        if time.monotonic() > self.dies_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)


class Metrics(RLlibCallback):
    def on_episode_step(self, *, episode: Any, **_: Any) -> None:
        episode.custom_data.setdefault("angles", []).append(episode.get_observations(-1)[2])

    def on_episode_end(self, *, episode: Any, metrics_logger: Any, **_: Any) -> None:
        angles = episode.custom_data["angles"]
        metrics_logger.log_value("widest", max(angles), reduce="max", window=100)
        metrics_logger.log_value("last", angles[-1])
        metrics_logger.log_value("seen", len(angles), reduce="lifetime_sum")
        metrics_logger.log_value("lengths", len(angles), reduce="item_series")
        episode.custom_metrics["first"] = angles[0]
        episode.hist_data["angles"] = angles[:3]

    def on_train_result(self, *, result: Any, metrics_logger: Any, **_: Any) -> None:
        metrics_logger.log_value("keys", len(result), window=10)
        result["note"] = f"after iteration {result['training_iteration']}"


def main() -> None:
    seconds, folder = float(sys.argv[1]), sys.argv[2]
    config = (
        PPOConfig()
        .environment(Drowsy, env_config={"life_s": max(2, seconds / 30)})
        .env_runners(num_env_runners=2, num_envs_per_env_runner=8)
        .training(train_batch_size=256, minibatch_size=128, num_epochs=1)
        .reporting(min_sample_timesteps_per_iteration=256)
        .evaluation(evaluation_interval=10, evaluation_duration=2)
        .fault_tolerance(max_num_env_runner_restarts=1000)
        .resources(device="cpu", threads=1)
        .callbacks(Metrics)
    )
    end, checkpoints = time.monotonic() + seconds, 0
    with config.build_algo() as algorithm:
        while (result := algorithm.train()) and time.monotonic() < end:
            algorithm.compute_single_action(np.zeros(4, np.float32))
            if algorithm.iteration % 10 == 0:
                algorithm.set_weights(algorithm.get_weights())
                Policy.load(algorithm.save_to_path(folder)).act(np.zeros(4, np.float32))
                checkpoints += 1
    totals = {
        "steps": result[STEPS],
        "iterations": result["training_iteration"],
        "episodes": result["env_runners"]["num_episodes_lifetime"],
        "checkpoints": checkpoints,
    }
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
