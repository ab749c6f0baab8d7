"""Acting from Python with a policy that remembers."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from lope.algorithms.ppo import PPO
from lope.errors import ConfigError
from lope.policy import Policy

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


def test_a_task_that_needs_memory_and_masks_is_solved(python_lope, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=":")
    python_lope("train", EXAMPLES / "ppo-doors.yaml", "--seed", 1, "--threads", 1, "--out", "run")
    policy, env = Policy.load(tmp_path / "run"), runpy.run_path(EXAMPLES / "doors.py")["Doors"]()

    def score(forgets):
        total = 0
        for seed in range(100):
            (observation, _), state, done = env.reset(seed=seed), policy.get_initial_state(), False
            while not done:
                state = policy.get_initial_state() if forgets else state
                observation, reward, done, _, _ = env.step(policy.act(observation, state=state))
                total += reward
        return total / 100

    assert score(forgets=False) > 0.9
    assert score(forgets=True) < 0.45


@pytest.fixture
def algorithm():
    model = {"fcnet_hiddens": [8], "use_lstm": True, "lstm_cell_size": 4, "max_seq_len": 16}
    built = PPO(config={"model": model, "seed": 1, "device": "cpu"}, env="StatelessCartPole-v1")
    yield built
    built.stop()


def test_a_batch_has_a_state_for_each_row(algorithm):
    policy = algorithm.get_policy()
    steps = np.random.default_rng(0).normal(size=(3, 5, 2))
    together, apart = policy.get_initial_state(), [policy.get_initial_state()] * 5
    for batch in steps:
        _, together, extras = policy.compute_actions(batch, together)
        alone = [algorithm.compute_single_action(*pair) for pair in zip(batch, apart, strict=True)]
        apart = [state for _, state, _ in alone]
        values = [own["vf_preds"] for *_, own in alone]
        np.testing.assert_allclose(extras["vf_preds"], values, atol=1e-6)
    np.testing.assert_allclose(together[0], [state[0] for state in apart], atol=1e-6)
    afresh = policy.compute_actions(steps[-1], [np.zeros(8), np.zeros(8)])[2]
    assert abs(afresh["vf_preds"] - extras["vf_preds"]).min() > 1e-4


def test_a_missing_or_wrong_state_is_explained(algorithm):
    policy, observation = algorithm.get_policy(), np.zeros(2)
    with pytest.raises(ConfigError, match=r"remembers.*get_initial_state"):
        algorithm.compute_single_action(observation)
    with pytest.raises(ConfigError, match="16 numbers for each observation"):
        policy.act(observation, state=[np.zeros(4), np.zeros(4)])
    with pytest.raises(ConfigError, match="must be a list"):
        policy.act(observation, state=tuple(policy.get_initial_state()))
