"""Runs on tests/plugins/probe.c, and what they saw."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import runs
from safetensors.numpy import load_file

SEED = 2**40 + 11
LOW = np.array([-1, 2, -np.inf, -0.25, -np.inf])
HIGH = np.array([3, 2.5, 0.5, np.inf, np.inf])

# Whatever the reference depends on is given, so that lope's defaults may change.
CONFIG = {
    "env_config": {"observations": 3, "choices": 3, "dimensions": 0, "limit": 6},
    "num_envs_per_env_runner": 5,
    "train_batch_size": 115,
    "batch_mode": "truncate_episodes",
    "min_sample_timesteps_per_iteration": 0,
    "metrics_num_episodes_for_smoothing": 100,
    "observation_filter": "MeanStdFilter",
    "normalize_rewards": True,
    "normalize_actions": True,
    "lr": 0.02,
    "gamma": 0.9,
    "lambda": 0.8,
    "num_epochs": 3,
    "minibatch_size": 50,
    "grad_clip": 0.5,
    "adam_epsilon": 1e-5,
    "clip_param": 0.1,
    "vf_clip_param": None,
    "vf_loss_coeff": 0.7,
    "entropy_coeff": 0.03,
    "use_kl_loss": False,
    "kl_coeff": 0.4,
    "kl_target": 0.01,
    "threads": 1,
    "model": {
        "fcnet_hiddens": [6],
        "fcnet_activation": "tanh",
        "vf_share_layers": False,
        "free_log_std": True,
        "log_std_init": -0.3,
    },
}


def amend(config, changes):
    merged = {key: config[key] | changes.get(key, {}) for key in ["env_config", "model"]}
    return config | changes | merged


def gaussian(dimensions, **more):
    return {"choices": 0, "dimensions": dimensions, **more}


def read_logs(folder, env_config):
    """For each copy, a record array of its steps."""
    size, width = env_config["observations"], env_config["dimensions"] or 1

    def layout(number):
        fields = [("observation", number, (size,)), ("action", number, (width,))]
        fields += [(name, number) for name in ["reward", "terminated", "truncated", "elapsed"]]
        return [*fields, ("following", number, (size,))]

    logs = []
    for copy in range(len(list(folder.glob("copy-*.bin")))):
        raw = np.fromfile(folder / f"copy-{copy}.bin", layout("f4"))
        logs.append(raw.astype(layout("f8")).view(np.recarray))
    return logs


def at_time_limit(steps, env_config):
    return steps["elapsed"] + 1 == env_config["limit"]


def ends(steps, env_config):
    return (steps["terminated"] > 0) | (steps["truncated"] > 0) | at_time_limit(steps, env_config)


def episodes(log, env_config):
    """(last step, return, length) of each episode that a copy finished."""
    found, first = [], 0
    for last in np.flatnonzero(ends(log, env_config)):
        assert list(log.elapsed[first : last + 1]) == list(range(last + 1 - first))
        found.append((last, log.reward[first : last + 1].sum(), last + 1 - first))
        first = last + 1
    return found


def bounded(raw, config):
    """What an environment with the probe's bounds should get for a policy's actions."""
    low, high = LOW[: raw.shape[-1]], HIGH[: raw.shape[-1]]
    actions = raw.copy()
    if config["normalize_actions"]:
        finite = np.isfinite(low) & np.isfinite(high)
        actions[:, finite] = low[finite] + (raw[:, finite] + 1) / 2 * (high - low)[finite]
    return np.clip(actions, low, high)


@dataclass
class Run:
    folder: Path
    config: dict
    logs: list
    rows: list

    def checkpoint(self, iteration):
        return self.folder / "run" / "t0000" / runs.names(iteration)[0]

    def state_file(self, iteration):
        return self.checkpoint(iteration) / "state.safetensors"

    def state(self, iteration):
        """The policy's tensors in float64, without the policy's name."""
        tensors = load_file(self.state_file(iteration))
        return {
            name.removeprefix("default_policy/"): tensor.astype(np.float64)
            for name, tensor in tensors.items()
        }

    def batch(self, update):
        """The (copy, step) of each sample of an update, counted from 1, in order of time."""
        copies = self.config["num_envs_per_env_runner"]
        least = -(-self.config["train_batch_size"] // copies)
        samples = []
        for copy, log in enumerate(self.logs[:copies]):
            last_steps = ends(log, self.config["env_config"])
            start = stop = 0
            for _ in range(update):
                start, stop = stop, stop + least
                while self.config["batch_mode"] == "complete_episodes" and not last_steps[stop - 1]:
                    stop += 1
            samples += [(step - start, copy, step) for step in range(start, stop)]
        return [(copy, step) for _, copy, step in sorted(samples)]


def train(lope, folder, device, config, iterations, run="PPO"):
    """Trains in a new folder, with a checkpoint after every iteration."""
    folder.mkdir()
    plugin = lope.command.parent / "plugins" / "probe.so"
    done = lope(
        *["train", "--run", run, "--env", plugin, "--config", config, "--seed", SEED],
        *["--device", device.name, "--out", "run", "--set", "checkpoint.frequency=1"],
        *runs.stop_at(iterations),
        env=device.environment,
        cwd=folder,
    )
    assert f"on {device.name} ({device.instruction_set}" in done.stderr
    return Run(folder, config, read_logs(folder, config["env_config"]), runs.rows(folder / "run"))
