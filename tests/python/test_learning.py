"""The algorithms learn the built-in tasks. `make bench` repeats these over many seeds."""

import pytest
from conftest import ROOT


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


@pytest.mark.parametrize(
    ("run", "env", "steps", "least"),
    [
        ("DQN", "CartPole-v1", 40_000, 400),
        ("SAC", "CartPole-v1", 12_000, 400),
        ("SAC", "Pendulum-v1", 8000, -250),
        ("TD3", "Pendulum-v1", 8000, -250),
        ("DDPG", "Pendulum-v1", 8000, -250),
    ],
)
def test_the_defaults_learn_from_a_replay_buffer(lope, run, env, steps, least):
    stop = {"num_env_steps_sampled_lifetime": steps}
    arguments = ["--run", run, "--env", env, "--stop", stop, "--threads", 1, "--seed", 1]
    (trial,) = lope.json("train", *arguments)["trials"]
    assert score(lope, trial) >= least
