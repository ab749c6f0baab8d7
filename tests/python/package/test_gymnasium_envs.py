"""Python environments in the learner's process: naming them, and what is stored of their steps."""

import functools
import traceback
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import sample_envs
from env_training import algorithm, tensors_of, trained
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from sample_envs import SMALL, Clock, Moody, PuzzleError, Walk, read_diary, vector

from lope import _objects
from lope.errors import ConfigError, DivergedError, EnvError

ONE_ITERATION = ("--config", SMALL, "--stop", {"training_iteration": 1})


class WalkByConfig(Walk):
    def __init__(self, config=None):
        super().__init__(**config)


@pytest.fixture(scope="module")
def plain():
    return trained(Walk)


@pytest.mark.parametrize(
    "env",
    [
        "Walk-v2",
        "Walk",
        "sample_envs:Walk-v2",
        "sample_envs:Walk",
        "sample_envs.Walk",
        "registered",
        "CartPole-v1",
        WalkByConfig,
        lambda anything: Walk(anything["last_shift"]),
        lambda **keywords: Walk(keywords["last_shift"]),
    ],
)
def test_every_way_to_name_one_passes_env_config(env, plain, monkeypatch):
    for name in ("registered", "CartPole-v1"):
        monkeypatch.setitem(_objects.registered_envs, name, lambda config: Walk(**config))
    state = trained(env, {"last_shift": 3})
    assert state == trained(functools.partial(Walk, last_shift=3))
    assert state != plain  # so a truncated episode's last observation is used, too


@pytest.mark.parametrize(
    ("env", "env_config", "message"),
    [
        ("Pendulum-v0", {}, "Pendulum-v0 is retired; its successor is Pendulum-v1"),
        ("LunarLander-v2", {}, "LunarLander-v2 is retired; its successor is LunarLander-v3"),
        (
            "CartPol-v1",
            {},
            "unknown environment 'CartPol-v1'; the nearest known one is CartPole-v1",
        ),
        ("no_such_module:Env", {}, "needs the module no_such_module"),
        ("sample_envs:Wakl", {}, "has no environment Wakl; the nearest name in it is Walk"),
        ("Walk-v2", {"egde": 1}, "does not take env_config.egde"),
        (Walk, {"egde": 1}, "env_config does not fit .*egde"),
        (Walk(), {}, "an instance of Walk"),
        (lambda: 4, {}, "not a Gymnasium environment: it has no reset"),
        (vector, {"mode": "DISABLED", "size": 3}, "must be a multiple of 3, not 4"),
    ],
)
def test_a_wrong_name_or_config_is_explained(env, env_config, message):
    with pytest.raises(ConfigError, match=message):
        trained(env, env_config)


def test_copies_must_have_the_same_spaces():
    def make(config):
        env = Walk()
        env.action_space = spaces.Discrete(3 + config.vector_index // 3)
        return env

    with pytest.raises(ConfigError, match="copy 3: its action space is not that of copy 0"):
        trained(make)


def test_each_copy_is_seeded_once_and_repeatably(tmp_path):
    def seeds(name, seed):
        trained(Moody, {"diary": str(tmp_path / name)}, seed=seed)
        assert len(read_diary(tmp_path / name, "closed")) == 4
        return [entry[2] for entry in read_diary(tmp_path / name, "seeded")]

    first = seeds("first", 1)
    assert len(first) == len(set(first)) == 4
    assert seeds("again", 1) == first
    assert not set(seeds("other", 2)) & set(first)


def test_a_terminal_observation_is_not_used():
    assert trained(Walk, {"edge": 0, "last_shift": 3}) == trained(Walk, {"edge": 0})


@pytest.mark.parametrize(
    ("mood", "kind", "message"),
    [
        (
            "nan",
            DivergedError,
            r"step 3 of its episode: element \[1, 2\] of the observation is NaN",
        ),
        ("nan at end", DivergedError, r"step 3 of its episode: element \[1, 2\] of the obs"),
        ("nan reset", DivergedError, r"reset: element \[0, 1\] of the observation is NaN"),
        ("infinite reward", DivergedError, "step 3 of its episode: the reward is infinite"),
        ("no reward", EnvError, "step 3 of its episode: the reward is None"),
        ("flat", EnvError, r"step 3 of its episode: the observation has shape \(6,\), .* \(2, 3\)"),
        (
            "old step",
            EnvError,
            "step 3 of its episode: step returned 4 values. That is the old gym",
        ),
        ("old reset", EnvError, "reset: it returned one ndarray, and no info. That is the old gym"),
    ],
)
def test_a_bad_value_is_reported_with_its_place(mood, kind, message):
    with pytest.raises(kind, match=f"Moody>, copy 2, {message}"):
        trained(Moody, {"mood": mood})


def test_a_choice_out_of_range_is_reported_with_its_key():
    class Nested(Walk):
        def __init__(self):
            super().__init__()
            dice = spaces.MultiDiscrete([6, 6], start=[1, 1])
            self.observation_space = spaces.Dict({"coin": spaces.Discrete(2), "dice": dice})

        def reset(self, *, seed=None, options=None):
            return {"coin": 1, "dice": [6, 7]}, {}

    message = "element 1 of the observation at dice is 7, and its space has .* from 1 to 6"
    with pytest.raises(EnvError, match=message):
        trained(Nested)


class Mirror(gymnasium.Env):
    """Pays for repeating two things that it shows, which lie in leaves of different kinds."""

    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (1, 3), np.uint8),
        more=spaces.Tuple([spaces.Discrete(2, start=5), spaces.Box(-1, 1, (1,), np.float64)]),
    )
    action_space = spaces.Dict(
        number=spaces.Discrete(2, start=5),
        more=spaces.Tuple([spaces.MultiBinary(1), spaces.Box(-0.1, 0.1, (1, 2), np.float64)]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.light, self.number = self.np_random.integers(2, size=2) + np.array([0, 5])
        picture = np.array([[0, 0, 255 * self.light]], np.uint8)
        self.shown = {"picture": picture, "more": (self.number, np.zeros(1))}
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        is_right = action["number"] == self.number and action["more"][0][0] == self.light
        return self.shown, is_right, True, False, {}


def test_nested_spaces_are_learnt_from_and_vectors_of_them_agree():
    with algorithm(Mirror, lr=0.02) as made:
        result = [made.train() for _ in range(25)][-1]
    assert result["env_runners"]["episode_return_mean"] > 0.8  # chance gives 0.25

    def make():
        return VectorWrapper(SyncVectorEnv([Mirror] * 4, autoreset_mode=AutoresetMode.SAME_STEP))

    assert trained(make) == trained(Mirror)


def test_an_exception_keeps_its_traceback():
    with pytest.raises(PuzzleError) as caught:
        trained(Moody, {"mood": "raises"})
    text = "".join(traceback.format_exception(caught.value))
    assert 'raise PuzzleError(3, "is missing")' in text
    assert "copy 2, step 3 of its episode" in text


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("mode", ["NEXT_STEP", "SAME_STEP", "DISABLED"])
def test_vector_environments_give_the_state_of_plain_ones(mode, size, plain):
    assert trained(vector, {"mode": mode, "size": size}) == plain


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_bare_sync_vector_env_does_so_with_complete_episodes_too(mode):
    def make(config):
        return SyncVectorEnv([Walk] * config.num_envs, autoreset_mode=mode)

    whole = {"batch_mode": "complete_episodes"}
    assert trained(make, **whole) == trained(Walk, **whole)


def test_an_async_vector_env_without_shared_memory_gives_no_false_step(plain):
    def make(mode):
        return lambda: AsyncVectorEnv([Walk] * 4, shared_memory=False, autoreset_mode=mode)

    assert trained(make(AutoresetMode.DISABLED)) == plain
    with pytest.raises(ConfigError, match="shared_memory=True, or another autoreset_mode"):
        trained(make(AutoresetMode.NEXT_STEP))


def wrapped_clocks(mode, clocks):
    return lambda: VectorWrapper(
        SyncVectorEnv([lambda c=c: c for c in clocks], autoreset_mode=mode)
    )


def filter_of(made):
    tensors = tensors_of(made)
    (mean,) = (v for name, v in tensors.items() if name.endswith("observation_filter/mean"))
    return mean.item()


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_step_spent_on_a_reset_is_no_sample(device):
    """The minibatch is the whole batch, so it is larger than what is left."""
    clocks = [Clock() for _ in range(4)]
    env = wrapped_clocks(AutoresetMode.NEXT_STEP, clocks)
    with algorithm(env, minibatch_size=96, device=device) as made:
        result = [made.train() for _ in range(2)][-1]
        times = [time for clock in clocks for time in clock.acted_on]
        assert result["num_env_steps_sampled_lifetime"] == len(times) < 2 * 96
        assert filter_of(made) == pytest.approx(np.mean(times), rel=1e-4)
    ends = [clock.length for clock in clocks for time in clock.acted_on if time == clock.length - 1]
    assert result["env_runners"]["num_episodes_lifetime"] == len(ends)
    assert result["env_runners"]["episode_len_mean"] == pytest.approx(np.mean(ends))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_gives_only_complete_episodes(mode):
    """Its copies cannot wait for each other, and what they play meanwhile must not be stored."""
    env = wrapped_clocks(mode, [Clock() for _ in range(4)])
    with algorithm(env, batch_mode="complete_episodes", train_batch_size=36) as made:
        result = [made.train() for _ in range(3)][-1]
        assert filter_of(made) < 1.5  # no last observation, which is 1000
    runners = result["env_runners"]
    assert (runners["episode_return_min"], runners["episode_return_max"]) == (2, 4)
    steps = runners["episode_len_mean"] * runners["num_episodes_lifetime"]
    assert result["num_env_steps_sampled_lifetime"] == pytest.approx(steps)


def test_evaluation_leaves_a_vector_environments_spare_copies_out():
    def scores(env, env_config=None):
        with algorithm(env, env_config, evaluation_interval=1, evaluation_duration=3) as made:
            return made.train()["evaluation"]["env_runners"]

    assert scores(vector, {"mode": "SAME_STEP"}) == scores(Walk)


@pytest.mark.parametrize(
    "env", ["gymnasium:CartPole-v1", lambda config: gymnasium.make_vec("CartPole-v1", 16)]
)
def test_gymnasiums_own_cartpole_is_learnt(env):
    settings = {"num_envs_per_env_runner": 16, "train_batch_size": 2048, "minibatch_size": 256}
    with algorithm(env, num_epochs=5, model={"fcnet_hiddens": [64, 64]}, **settings) as made:
        result = [made.train() for _ in range(12)][-1]
    assert result["env_runners"]["episode_return_mean"] > 80  # chance gives 22


def test_the_command_asks_for_trust_and_says_that_episodes_start_again(python_lope, tmp_path):
    (tmp_path / "mine.py").write_text(Path(sample_envs.__file__).read_text())
    run = python_lope.json("train", "--run", "PPO", "--env", "mine:Walk", *ONE_ITERATION)
    assert ":" not in Path(run["dir"]).name
    more = ("resume", run["dir"], "--stop", {"training_iteration": 2})
    assert "importing its module runs its code" in python_lope.refuses(*more)
    assert "a Python environment cannot be saved" in python_lope(*more, "--trust").stderr


def test_an_id_needs_no_trust_and_brings_its_threshold(python_lope):
    done = python_lope("train", "--run", "PPO", "--env", "gymnasium:CartPole-v0", "--out", "run",
                       "--config", SMALL, "--set", "time_budget_s=0.01")  # fmt: skip
    assert "195" in done.stderr
    assert python_lope.json("evaluate", "run", "--episodes", 5)["episodes"] == 5


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Pendulum-v0", "retired; its successor is Pendulum-v1"),
        ("BipedalWalker-v2", "retired; its successor is BipedalWalker-v3"),
        ("LunarLander-v3", "needs lope's Python package"),
    ],
)
def test_the_command_built_from_c_explains(lope, env, message):
    assert message in lope.refuses("train", "--run", "PPO", "--env", env)
