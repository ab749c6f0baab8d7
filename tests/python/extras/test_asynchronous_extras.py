"""Asynchronous runners with Atari, Box2D and PyTorch."""

import math

import numpy as np
import pytest
import torch
from conftest import ROOT
from torch import nn

from lope.algorithms import A3C, IMPALA


def test_a3c_trains_pong_on_opencl(python_lope, load_tensors, tmp_path):
    small = {"conv_filters": [[4, 8, 8, "valid"]], "post_fcnet_hiddens": [8]}
    config = {"model": small, "num_envs_per_env_runner": 2, "rollout_fragment_length": 4}
    done = python_lope(
        *["train", ROOT / "examples/a3c-pong.yaml", "--device", "opencl", "--out", "out"],
        *["--config", config | {"min_sample_timesteps_per_iteration": 32}],
        *["--stop", {"training_iteration": 1}],
    )
    assert "in 2 asynchronous runners, on opencl:0" in done.stderr
    assert done.stderr.count("frames a step") == 1
    tensors = load_tensors(tmp_path / "out")
    assert tensors["default_policy/optimizer/steps"] == 4
    assert all(tensors[name].any() for name in tensors if "/first_moment/" in name)


def test_the_walkers_example_trains_briefly(python_lope):
    example = ROOT / "examples/appo-bipedalwalker.yaml"
    config = {"rollout_fragment_length": 8, "train_batch_size": 256}
    result = python_lope.json(
        *["train", example, "--config", config | {"min_sample_timesteps_per_iteration": 0}],
        *["--stop", {"training_iteration": 1}],
    )
    assert math.isfinite(result["trials"][0]["last"]["learners"]["default_policy"]["total_loss"])


class Normalised(nn.Module):
    """It stays in PyTorch, and its buffers move when it learns."""

    seen = []  # noqa: RUF012

    def __init__(self, observation_space, action_space, num_outputs, model_config):
        super().__init__()
        self.norm, self.heads = nn.BatchNorm1d(4), nn.Linear(4, 3)
        self.register_buffer("mark", torch.zeros(1))

    def forward(self, observations):
        self.seen.append(float(self.mark))
        outputs = self.heads(self.norm(observations))
        return outputs[:, :2], outputs[:, 2]


@pytest.mark.parametrize("kind", [A3C, IMPALA])
def test_a_pytorch_models_buffers_travel_both_ways(kind):
    config = {"model": {"custom_model": Normalised}, "min_sample_timesteps_per_iteration": 256}
    with kind(config | {"device": "cpu"}, "CartPole-v1") as algorithm:
        weights = algorithm.get_weights()["default_policy"]
        (mark,) = (name for name in weights if name.endswith("mark"))
        algorithm.set_weights({"default_policy": weights | {mark: np.float32([7])}})
        Normalised.seen.clear()
        algorithm.train()
        after = algorithm.get_weights()["default_policy"]
    assert set(Normalised.seen) == {7}
    assert [name for name in weights if np.array_equal(weights[name], after[name])] == []
