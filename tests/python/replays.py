"""Small runs with a replay buffer, and reading it from their checkpoints."""

import json

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

SLOTS = "default_policy/replay/slots"
STEPS = 200  # an iteration
SMALL = {
    "num_envs_per_env_runner": 2,
    "train_batch_size": 16,
    "training_intensity": 1,
    "num_steps_sampled_before_learning_starts": 50,
    "min_sample_timesteps_per_iteration": STEPS,
    "model": {"fcnet_hiddens": [8]},
}
# Only samples: a chunk of CartPole's has 8,192 rows.
LARGE = {
    "num_steps_sampled_before_learning_starts": 10**6,
    "min_sample_timesteps_per_iteration": 10_000,
}


def listing(checkpoint):
    with safe_open(checkpoint / "state.safetensors", "numpy") as file:
        return json.loads(file.metadata()["chunks"])


def chunks(checkpoint):
    return [
        checkpoint / f"replay_{name}.safetensors" for name in listing(checkpoint)[SLOTS]["files"]
    ]


def slots(checkpoint):
    return np.concatenate([load_file(path)[SLOTS] for path in chunks(checkpoint)])


def transitions(checkpoint):
    return int(np.sum(slots(checkpoint)[:, 0] & 3 >= 2))
