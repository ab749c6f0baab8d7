"""Small experiments, and reading and comparing what they leave on disk."""

import csv
import json
import os
from pathlib import Path

from safetensors.numpy import load_file

# Quick, yet with every kind of state: normalisers, a schedule, the KL weight and evaluation.
SMALL = {
    "num_envs_per_env_runner": 4,
    "train_batch_size": 256,
    "minibatch_size": 64,
    "num_epochs": 2,
    "min_sample_timesteps_per_iteration": 512,
    "lr": [[0, 1e-3], [100_000, 1e-4]],
    "use_kl_loss": True,
    "observation_filter": "MeanStdFilter",
    "normalize_rewards": True,
    "evaluation_interval": 2,
    "evaluation_duration": 2,
    "model": {"fcnet_hiddens": [16]},
}
STEPS_PER_ITERATION = 512
FOREVER = 10**9

# What may differ between two runs that learned the same.
INCIDENTAL = {"time_total_s", "time_this_iter_s", "env_steps_per_s", "checkpoint", "done"}
TIMERS = ["env_runner_sampling_timer", "learner_update_timer", "evaluation_iteration"]
TIMERS += ["checkpoint_timer", "setup_timer"]
INCIDENTAL |= {"timers", *(f"timers/{name}" for name in TIMERS)}


def train(out, iterations, *settings, env="CartPole-v1", threads=1):
    """The arguments of a small run. Each setting is PATH=VALUE."""
    args = ["train", "--run", "PPO", "--env", env, "--config", SMALL, "--seed", 3]
    args += ["--threads", threads]
    if out is not None:
        args += ["--out", out]
    if iterations is not None:
        args += stop_at(iterations)
    for setting in settings:
        args += ["--set", setting]
    return args


def stop_at(iterations):
    return ["--stop", {"training_iteration": iterations}]


def fault(build_dir, kind, call):
    """The environment that gives a run one of the faults of tests/plugins/disk_faults.c."""
    return {
        "LD_PRELOAD": str(build_dir / "plugins" / "disk_faults.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        "FAULT": str(kind),
        "FAULT_AT": str(call),
    }


def rows(folder):
    lines = (folder / "t0000" / "result.json").read_text().splitlines()
    return [json.loads(line) for line in lines]


def checkpoints(folder):
    return sorted(path.name for path in (folder / "t0000").glob("checkpoint_*"))


def names(*iterations):
    return [f"checkpoint_{iteration:06}" for iteration in iterations]


def bits(checkpoint):
    tensors = load_file(Path(checkpoint) / "state.safetensors")
    return {name: (array.shape, array.tobytes()) for name, array in tensors.items()}


def final_bits(folder):
    return bits(folder / "t0000" / checkpoints(folder)[-1])


def learning(folder):
    """The rows of result.json and of progress.csv, without what is incidental."""
    with (folder / "t0000" / "progress.csv").open(newline="") as table:
        both = rows(folder), list(csv.DictReader(table))
    return [[{key: row[key] for key in row.keys() - INCIDENTAL} for row in log] for log in both]


def assert_same_run(folder, unbroken):
    assert learning(folder) == learning(unbroken)
    assert rows(folder)[-1]["done"]
    assert final_bits(folder) == final_bits(unbroken)


def contents(folder):
    """Every name and byte below a folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def wait_until_training(process):
    """The first line comes once the folder is locked and holds a checkpoint."""
    assert "PPO" in process.stderr.readline()
