"""The Box2D examples run. `make bench` trains them to the end."""

import math
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


@pytest.mark.parametrize(
    ("name", "env", "inputs"),
    [
        ("lunarlander", "LunarLander-v3", 8),
        ("bipedalwalker", "BipedalWalker-v3", 24),
        ("bipedalwalker-hardcore", "BipedalWalkerHardcore-v3", 24),
    ],
)
def test_an_example_trains_briefly(python_lope, load_tensors, name, env, inputs):
    brief = ["--set", "config.train_batch_size=4096", "--stop", {"training_iteration": 1}]
    result = python_lope.json("train", EXAMPLES / f"ppo-{name}.yaml", *brief, "--threads", 1)
    (trial,) = result["trials"]
    assert (result["env"], trial["status"]) == (env, "finished")
    assert trial["last"]["num_env_steps_sampled_lifetime"] == 4096
    assert math.isfinite(trial["last"]["env_runners"]["episode_return_mean"])
    assert (64, inputs) in [tensor.shape for tensor in load_tensors(trial["checkpoint"]).values()]
