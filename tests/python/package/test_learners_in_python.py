"""Several learners, with Python's environments, callbacks and scripts."""

import os
import shutil
import sys

import numpy as np
import pytest
from gymnasium import spaces
from launching import mpirun
from support_table import NUMBERS, Noise, tiny

from lope.algorithms import DQN, PPO
from lope.callbacks.callbacks import RLlibCallback
from lope.env import MultiAgentEnv
from lope.errors import EnvError

SCRIPT = """
import sys
import gymnasium
from lope.algorithms.ppo import PPOConfig
from lope.tune.registry import register_env

register_env("pole", lambda _: gymnasium.make("CartPole-v1"))
config = (
    PPOConfig()
    .environment("pole")
    .env_runners(num_env_runners=0, num_envs_per_env_runner=2)
    .learners(num_learners=2)
    .training(train_batch_size_per_learner=32, minibatch_size=16, num_epochs=1)
    .reporting(min_sample_timesteps_per_iteration=0)
    .debugging(seed=1)
)
algorithm = config.build_algo()
print(algorithm.train()["num_env_steps_sampled_lifetime"])
algorithm.save(sys.argv[1])
"""


def is_first():
    return os.getenv("OMPI_COMM_WORLD_RANK", "0") == "0"


def test_a_script_learns_the_same_by_itself_and_under_mpirun(python_lope, tmp_path, load_tensors):
    (tmp_path / "script.py").write_text(SCRIPT)
    python_lope.leading = ["script.py"]
    with mpirun(tmp_path, 2, "-n", 2, sys.executable, "script.py") as launcher:
        for done in [python_lope("plain"), launcher("launched")]:
            assert done.stdout == "64\n"
            assert done.stderr.count("\n") == done.stderr.count("for each of 2 learners") == 1
    np.testing.assert_equal(load_tensors(tmp_path / "plain"), load_tensors(tmp_path / "launched"))


def test_the_python_command_starts_runners_for_each_learner(python_lope):
    config = tiny("PPO", num_learners=2, num_env_runners=2)
    words = ["train", "--run", "PPO", "--env", "FrozenLake-v1", "--config", config]
    (trial,) = python_lope.json(*words, "--stop", {"training_iteration": 1})["trials"]
    assert trial["last"]["num_env_steps_sampled_lifetime"] == 2 * 2 * 8


class Apart(MultiAgentEnv):
    """Ann plays only for the first learner, and Bob only for the others."""

    possible_agents = ("ann", "bob")
    observation_space, action_space = NUMBERS, spaces.Discrete(2)

    def __init__(self, _=None):
        self.game, self.name = Noise(NUMBERS, self.action_space), "ann" if is_first() else "bob"

    def reset(self, *, seed=None, options=None):
        self.agents = [self.name]
        return {self.name: self.game.reset(seed=seed)[0]}, {}

    def step(self, actions):
        seen, reward, terminated, truncated, _ = self.game.step(actions[self.name])
        endings = {"__all__": terminated}, {"__all__": truncated}
        return {self.name: seen}, {self.name: reward}, *endings, {}


def test_a_policy_learns_from_just_the_learners_that_have_its_samples():
    config = tiny("PPO", policies=["ann", "bob"], observation_filter="MeanStdFilter", seed=1)
    config |= {"min_sample_timesteps_per_iteration": 0, "train_batch_size_per_learner": 16}
    learned, reported = {}, {}
    for count in (1, 2):
        with PPO(config | {"num_learners": count}, Apart) as algorithm:
            before = algorithm.get_weights()
            algorithm.train()
            reported[count] = algorithm.train()["learners"]
            learned[count] = algorithm.get_weights()
    for name, alone in learned[1]["ann"].items():
        np.testing.assert_allclose(learned[2]["ann"][name], alone, rtol=1e-3, atol=1e-5)
        np.testing.assert_array_equal(learned[1]["bob"][name], before["bob"][name])
        assert (learned[2]["bob"][name] != before["bob"][name]).any()
    assert reported[2]["ann"] == pytest.approx(reported[1]["ann"], rel=1e-2, abs=1e-4)
    assert np.isnan(reported[1]["bob"]["entropy"])
    assert 0.1 < reported[2]["bob"]["entropy"] <= np.log(2)
    assert reported[2]["bob"]["default_optimizer_learning_rate"] == pytest.approx(config["lr"])


class Uneven(Noise):
    """Only the other learners' episodes are cut short, which takes them a second slot a step."""

    def __init__(self, _=None):
        super().__init__(NUMBERS, spaces.Discrete(2))

    def step(self, action):
        return self.show(), 1.0, is_first(), not is_first(), {}


def test_learners_whose_buffers_start_empty_wait_for_the_last_to_fill(tmp_path):
    config = tiny("DQN", learning_starts=128, min_sample_timesteps_per_iteration=0)
    config |= {"buffer_size": 1000, "num_env_runners": 0}
    with DQN(config, Uneven) as alone:
        for _ in range(9):
            before = alone.train()["learners"]["default_policy"]["num_grad_updates_lifetime"]
        alone.save(tmp_path / "saved")
    with DQN(config | {"num_learners": 2}, Uneven) as pair:
        pair.restore(shutil.copy(tmp_path / "saved/state.safetensors", tmp_path))
        rows = [pair.train()["learners"]["default_policy"] for _ in range(4)]
    assert [row["replay_buffer_size"] for row in rows] == [32, 64, 96, 128]
    assert [row["num_grad_updates_lifetime"] - before for row in rows] == [0, 0, 0, 4]


class Obedient(Noise):
    """An episode is one step, and returns its action. Only the first learner may take the third."""

    def __init__(self, _=None):
        super().__init__(NUMBERS, spaces.Discrete(3))

    def step(self, action):
        assert action != 2 or is_first(), "anything but that"
        return self.show(), float(action), True, False, {}


class Counting(RLlibCallback):
    def on_episode_end(self, *, metrics_logger, **_):
        metrics_logger.log_value("ended", 1, reduce="sum")


def test_weights_reach_every_learner_and_their_metrics_and_errors_come_back():
    config = tiny("PPO", num_learners=2, callbacks=Counting, lr=0, seed=1)
    with PPO(config | {"metrics_num_episodes_for_smoothing": 32}, Obedient) as algorithm:

        def insist_on(action):
            weights = algorithm.get_weights()
            weights["default_policy"]["policy_head.bias"] = 50 * np.eye(3, dtype="f4")[action]
            algorithm.set_weights(weights)

        insist_on(1)
        sampled = algorithm.train()["env_runners"]
        assert sampled["episode_return_min"] == sampled["episode_return_max"] == 1
        assert sampled["ended"] == sampled["num_episodes_lifetime"] == 32
        insist_on(2)
        with pytest.raises(EnvError, match=r"learner 1: .*anything but that"):
            algorithm.train()
