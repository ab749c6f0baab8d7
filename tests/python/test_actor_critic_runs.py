"""Whole runs of A2C, IMPALA and APPO. `make bench` trains A2C's examples over several seeds."""

import numpy as np
import pytest
from conftest import ROOT
from devices import OPENCL
from runs import assert_same_run, stop_at

STEPS = "num_env_steps_sampled_lifetime"


def short(name, out, iterations, *more):
    config = {"min_sample_timesteps_per_iteration": 500, "model": {"fcnet_hiddens": [16]}}
    arguments = ["train", "--run", name, "--env", "Pendulum-v1", "--config", config, "--out", out]
    return [*arguments, "--threads", 1, *stop_at(iterations), *more]


# A run stops at its goal, which seldom takes a sixth of the steps that it is allowed.
@pytest.mark.parametrize(
    ("name", "env", "goal"),
    [
        ("A2C", "CartPole-v1", 475),
        ("IMPALA", "CartPole-v1", 450),
        ("APPO", "CartPole-v1", 450),
        ("A2C", "Pendulum-v1", -300),
    ],
)
def test_the_defaults_learn(lope, name, env, goal):
    stop = {"episode_return_mean": goal, STEPS: 3_000_000}
    arguments = ["--run", name, "--env", env, "--seed", 1, "--threads", 1, "--stop", stop]
    (trial,) = lope.json("train", *arguments)["trials"]
    assert trial["last"]["env_runners"]["episode_return_mean"] >= goal


@pytest.mark.parametrize("name", ["a2c-mountaincar-continuous", "impala-cartpole", "appo-cartpole"])
def test_an_example_trains_briefly(lope, name):
    (trial,) = lope.json("train", ROOT / f"examples/{name}.yaml", *stop_at(1))["trials"]
    assert trial["last"]["learners"]["default_policy"]["vf_loss"] > 0


@pytest.mark.parametrize("mode", ["truncate_episodes", "complete_episodes"])
def test_a2c_resumes_bit_for_bit(lope, tmp_path, mode):
    settings = ["--set", f"config.batch_mode={mode}", "--set", "env=CartPole-v1"]
    lope(*short("A2C", "unbroken", 6, *settings))
    lope(*short("A2C", "run", 2, *settings))
    lope("resume", "run", *stop_at(6))
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_a2c_learns_the_same_on_opencl(lope, tmp_path, load_tensors):
    for device in ["cpu", OPENCL.name]:
        lope(*short("A2C", device[:3], 3, "--device", device))
    expected, found = load_tensors(tmp_path / "cpu"), load_tensors(tmp_path / "ope")
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_allclose(found[name], tensor, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("name", ["A2C", "IMPALA", "APPO"])
def test_a_nan_is_named(lope, name):
    done = lope(*short(name, "run", 50, "--set", "config.vf_loss_coeff=1e38"), status=1)
    assert "first appeared in the gradient, in update 1 of iteration 1" in done.stderr
