"""The algorithms learn the built-in tasks. `make bench` repeats these over many seeds."""

import pytest
from conftest import ROOT

STEPS = "num_env_steps_sampled_lifetime"


def score(lope, trial):
    return lope.json("evaluate", trial["checkpoint"], "--episodes", 200)["episode_return_mean"]


@pytest.mark.parametrize(("env", "threshold"), [("CartPole-v1", 475), ("Acrobot-v1", -100)])
def test_the_defaults_reach_the_threshold(lope, env, threshold):
    (trial,) = lope.json("train", "--run", "PPO", "--env", env, "--seed", 1)["trials"]
    assert trial["last"]["env_runners"]["episode_return_mean"] >= threshold
    assert trial["last"]["num_env_steps_sampled_lifetime"] < 500_000
    assert score(lope, trial) >= threshold - 0.1 * abs(threshold)


@pytest.mark.parametrize(("name", "least"), [("pendulum", -250), ("mountaincar-continuous", 80)])
def test_the_examples_learn_continuous_control(lope, name, least):
    (trial,) = lope.json("train", ROOT / f"examples/ppo-{name}.yaml", "--seed", 1)["trials"]
    assert score(lope, trial) >= least


@pytest.mark.parametrize("run", ["DQN", "SAC"])
def test_the_defaults_solve_cartpole_from_a_replay_buffer(lope, run):
    """When they do varies with the seed and the rounding, so no fixed step is judged."""
    stop = {"evaluation/env_runners/episode_return_mean": 495, STEPS: 400_000}
    config = {"evaluation_interval": 1, "evaluation_duration": 50, "threads": 1}
    arguments = ["--run", run, "--env", "CartPole-v1", "--stop", stop, "--config", config]
    (trial,) = lope.json("train", *arguments, "--seed", 2)["trials"]
    assert score(lope, trial) >= 475


@pytest.mark.parametrize("run", ["SAC", "TD3", "DDPG"])
def test_the_defaults_learn_pendulum_from_a_replay_buffer(lope, run):
    arguments = ["--run", run, "--env", "Pendulum-v1", "--stop", {STEPS: 8000}, "--threads", 1]
    (trial,) = lope.json("train", *arguments, "--seed", 1)["trials"]
    assert score(lope, trial) >= -250
