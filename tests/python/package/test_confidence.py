"""The confidence interval of an evaluation's mean return, against SciPy."""

import math

import pytest
from runs import train
from scipy import stats

from lope.algorithms.ppo import PPOConfig


def interval_of(result):
    return result["episode_return_ci95_low"], result["episode_return_ci95_high"]


@pytest.fixture(scope="module")
def algorithm():
    built = PPOConfig().environment("Pendulum-v1").training(model={"fcnet_hiddens": [4]}).build()
    yield built
    built.stop()


@pytest.mark.parametrize("episodes", [3, 4, 5, 30, 499, 500, 501, 2000])
def test_it_is_students(algorithm, episodes):
    result = algorithm.evaluate(episodes)["env_runners"]
    error = result["episode_return_std"] / math.sqrt(episodes - 1)
    expected = stats.t.interval(0.95, episodes - 1, result["episode_return_mean"], error)
    assert interval_of(result) == pytest.approx(expected, rel=1e-10)


def test_one_episode_has_none_in_python(algorithm):
    assert all(map(math.isnan, interval_of(algorithm.evaluate(1)["env_runners"])))


def test_the_command_gives_the_interval_of_its_returns(lope):
    lope(*train("run", 1, env="Pendulum-v1"))
    for episodes in (2, 3):
        result = lope.json("evaluate", "run", "--episodes", episodes)
        returns = [result["episode_return_min"], result["episode_return_max"]]
        returns += [3 * result["episode_return_mean"] - sum(returns)] * (episodes - 2)
        low, high = stats.ttest_1samp(returns, 0).confidence_interval(0.95)
        assert interval_of(result) == pytest.approx((low, high), rel=1e-6)
    text = lope("evaluate", "run", "--episodes", 3).stdout
    assert f"95% confidence interval of the mean: {low:.1f} to {high:.1f}" in text

    assert interval_of(lope.json("evaluate", "run", "--episodes", 1)) == (None, None)
    assert "interval" not in lope("evaluate", "run", "--episodes", 1).stdout
