"""Replay buffers through the package: saving, restoring, and an environment's own stacks."""

import contextlib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, TransformObservation
from replays import LARGE, SLOTS, SMALL, STEPS, chunks, listing, slots, transitions
from sample_envs import Moody

from lope import tune
from lope.algorithms.dqn import DQN
from lope.algorithms.sac import SAC
from lope.errors import ConfigError


@contextlib.contextmanager
def stopping(algorithm):
    try:
        yield algorithm
    finally:
        algorithm.stop()


def saved(algorithm, folder):
    return Path(algorithm.save_to_path(folder))


def test_the_buffer_comes_back_from_a_checkpoint(tmp_path):
    with stopping(DQN(SMALL | {"seed": 1}, "CartPole-v1")) as first:
        first.train()
        early = saved(first, tmp_path / "early")
        first.train()
        expected = listing(saved(first, tmp_path / "late"))
        with stopping(DQN.from_checkpoint(early)) as second:
            second.train()
            assert listing(saved(second, tmp_path / "second")) == expected
        first.restore(early)
        first.set_weights(first.get_weights())
        first.train()
        assert listing(saved(first, early)) == expected
        assert sorted(early.glob("replay*")) == chunks(early)

        first.train()
        chunks(early)[0].unlink()
        with pytest.raises(ConfigError, match="is missing"):
            first.restore(early)
        assert transitions(saved(first, tmp_path / "last")) == 3 * STEPS


def test_a_trainable_that_saves_an_algorithm_links_its_chunks(tmp_path):
    config = SMALL | LARGE

    class Wrapper(tune.Trainable):
        def setup(self, _):
            self.algorithm = DQN(config, "CartPole-v1")

        def step(self):
            return {"steps": self.algorithm.train()["num_env_steps_sampled_lifetime"]}

        def save_checkpoint(self, folder):
            self.algorithm.save_to_path(folder)

    every = tune.CheckpointConfig(checkpoint_frequency=1)
    run = tune.RunConfig(
        storage_path=tmp_path, stop={"training_iteration": 2}, checkpoint_config=every, verbose=0
    )
    tune.Tuner(Wrapper, run_config=run).fit()
    first, second = sorted(tmp_path.glob("*/t0000/checkpoint_00000[12]"))
    assert chunks(first)[0].samefile(chunks(second)[0])
    with stopping(DQN.from_checkpoint(second)) as restored:
        assert transitions(saved(restored, tmp_path / "again")) == 20_000


def stacked(config):
    env = FrameStackObservation(gymnasium.make("CartPole-v1"), 3, padding_type=config["padding"])
    if config["reverses"]:
        return TransformObservation(env, lambda stack: stack[::-1], env.observation_space)
    return gymnasium.wrappers.TimeLimit(env, 15)


@pytest.mark.parametrize(
    ("padding", "reverses", "frames"), [("reset", False, 1), ("zero", False, 1), ("reset", True, 3)]
)
def test_a_slot_holds_one_frame_of_gymnasiums_stack(tmp_path, padding, reverses, frames):
    tune.register_env("Stacked", stacked)
    config = SMALL | {"env_config": {"padding": padding, "reverses": reverses}}
    with stopping(DQN(config, "Stacked")) as algorithm:
        episodes = algorithm.train()["env_runners"]["num_episodes_lifetime"]
        stored = listing(saved(algorithm, tmp_path))[SLOTS]
    assert stored["row_bytes"] == 20 + 16 * frames
    assert STEPS <= stored["added"] <= STEPS + episodes + 2
    assert transitions(tmp_path) == STEPS


@pytest.mark.parametrize("batch_mode", ["truncate_episodes", "complete_episodes"])
def test_the_step_in_which_a_runner_was_lost_is_left_out(tmp_path, batch_mode):
    config = SMALL | {"num_env_runners": 1, "num_envs_per_env_runner": 1, "batch_mode": batch_mode}
    config["env_config"] = {"mood": "dies", "copy": 0, "once": str(tmp_path / "once")}
    with stopping(SAC(config, Moody)) as algorithm:
        steps = algorithm.train()["num_env_steps_sampled_lifetime"]
        rows = slots(saved(algorithm, tmp_path / "saved"))
    assert transitions(tmp_path / "saved") == steps - 1
    # Each element of an observation counts its episode's steps.
    after, counts = rows.view(np.uint32)[:, 2], rows.view(np.float32)[:, -1]
    going_on = np.flatnonzero(after)
    np.testing.assert_array_equal(counts[going_on + after[going_on]], counts[going_on] + 1)


def test_new_weights_reach_the_target_network(tmp_path, load_tensors):
    with stopping(DQN(SMALL | {"tau": 0.1}, "CartPole-v1")) as algorithm:
        algorithm.train()
        before = load_tensors(saved(algorithm, tmp_path / "before"))
        bias = np.float32([3, -4])
        algorithm.set_weights({"default_policy": {"policy_head.bias": bias}})
        after = load_tensors(saved(algorithm, tmp_path / "after"))
    changed = {name for name in before if not np.array_equal(before[name], after[name], True)}
    assert changed == {f"default_policy/{part}/policy_head.bias" for part in ("model", "target")}
    assert np.array_equal(after["default_policy/target/policy_head.bias"], bias)
