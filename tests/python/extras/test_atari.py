"""Atari's ids, scores and lives, against ale-py itself, and its network against PyTorch."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from ale_py.vector_env import AtariVectorEnv
from replays import LARGE, SLOTS, listing, transitions
from torch import nn
from torch_models import assert_same, build, saved, trained

from lope._envs import atari
from lope._envs.arrays import LIFE_LOST, TERMINATED, lay_out, size_of
from lope._envs.spaces import Rows, both_to_json
from lope.algorithms.dqn import DQN
from lope.errors import ConfigError
from lope.policy import Policy

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
# Asterix pays 50 at a time, and a poor player soon loses its three lives.
ASTERIX = "AsterixDeterministic-v4"
SMALL = {"screen_size": 16, "noop_max": 0, "frame_skip": 3}


@pytest.mark.parametrize(
    ("env", "rom", "frames", "sticky"),
    [
        ("ALE/Pong-v5", "pong", 4, 0.25),
        ("ale_py:ALE/MsPacman-v5", "ms_pacman", 4, 0.25),
        ("PongNoFrameskip-v4", "pong", 4, 0),
        ("PongNoFrameskip-v0", "pong", 4, 0.25),
        ("PongDeterministic-v0", "pong", 4, 0.25),
        ("SpaceInvadersDeterministic-v4", "space_invaders", 3, 0),
        ("Pong-v0", "pong", 3, 0.25),
    ],
)
def test_an_id_gives_its_settings(env, rom, frames, sticky):
    game = atari.find(env)
    chosen = game.settings({})
    assert (game.rom, chosen.frames_a_step) == (rom, frames)
    assert chosen.repeat_action_probability == sticky
    assert game.settings({"frameskip": 1}).frames_a_step == 4  # as RLlib's examples have it
    assert game.settings({"frameskip": 1, "frame_skip": 1}).frames_a_step == 1


def test_other_ids_are_left_alone(monkeypatch):
    own = gymnasium.envs.registration.EnvSpec("Pong-v0", "mine:Pong")
    monkeypatch.setitem(gymnasium.registry, "Pong-v0", own)
    assert [atari.find(env) for env in ("Pong-v0", "CartPole-v0", "Hopper-v4")] == [None] * 3


@pytest.mark.parametrize(
    ("env", "config", "message"),
    [
        ("ALE/Pongg-v5", {}, "the nearest is ALE/Pong-v5"),
        ("Pong-v4", {"size": 3}, "does not take env_config.size. Allowed: frameskip"),
        ("Pong-v4", {"frameskip": [2, 5]}, "a whole number from 1 to 100"),
        ("Pong-v4", {"noop_max": True}, "a whole number from 0"),
        ("Pong-v4", {"repeat_action_probability": 2}, "a number from 0 to 1"),
        ("Pong-v4", {"full_action_space": 1}, "true or false"),
    ],
)
def test_a_mistake_is_named(env, config, message):
    with pytest.raises(ConfigError, match=message):
        build({}, env, env_config=config)


def test_a_missing_emulator_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(ConfigError, match=r"needs ale-py: pip install 'lope\[atari\]'"):
        build({}, "Pong-v0")


def asterix(copies):
    return AtariVectorEnv(
        "asterix",
        copies,
        frameskip=12,
        img_height=16,
        img_width=16,
        noop_max=0,
        reward_clipping=False,
        autoreset_mode="SameStep",
    )


def test_a_lost_life_is_marked_and_the_game_goes_on():
    consoles, other = atari.find(ASTERIX).make(SMALL, 1, {"num_env_runners": 0}), asterix(1)
    rows = Rows(both_to_json(other.single_observation_space, other.single_action_space))
    arrays = lay_out(bytearray(size_of(rows, 1)), rows, 1)
    arcade = atari.Arcade(consoles, ASTERIX, 0, rows, arrays)
    arcade.reset(5)
    other.reset(seed=5)
    endings, terminated = [], [False]
    while not terminated[0]:
        arcade.step()
        screens, rewards, terminated, _, info = other.step(np.zeros(1, np.int32))
        assert arrays.rewards[0] == rewards[0]
        assert arrays.observations.tobytes() == screens.tobytes()
        endings += [int(ending) for ending in arrays.endings if ending]
    assert endings == [LIFE_LOST, LIFE_LOST, TERMINATED]
    assert arrays.final_observations.tobytes() == info["final_obs"].tobytes()


def test_scores_are_whole_games_while_learning_sees_signs_and_lives(tmp_path):
    def learn(name, env_config=SMALL, **settings):
        settings |= {"num_envs_per_env_runner": 1, "train_batch_size": 256, "num_epochs": 1}
        settings |= {"threads": 1, "normalize_rewards": False, "evaluation_duration": 1}
        algorithm = build({}, ASTERIX, env_config=env_config, **settings)
        result = algorithm.train()
        weights = saved(algorithm, tmp_path / name)["value_head.weight"]
        return algorithm, result["env_runners"], weights

    algorithm, scores, weights = learn("default")
    assert scores["episode_return_max"] >= 100
    assert scores["episode_return_max"] % 50 == 0
    for name, is_same, settings in [
        ("limit", True, {"clip_rewards": 1}),
        ("unclipped", False, {"clip_rewards": False}),
        ("one life", False, {"env_config": SMALL | {"terminal_on_life_loss": False}}),
    ]:
        _, other_scores, other_weights = learn(name, **settings)
        assert other_scores == scores
        assert torch.equal(other_weights, weights) == is_same, name

    policy, game = Policy.load(tmp_path / "default"), asterix(1)
    screens, total, length, terminated = game.reset(seed=0)[0], 0, 0, [False]
    while not terminated[0]:
        screens, rewards, terminated, _, _ = game.step(np.array([policy.act(screens[0])]))
        total, length = total + rewards[0], length + 1
    evaluated = algorithm.evaluate()["env_runners"]
    assert (evaluated["episode_return_mean"], evaluated["episode_len_mean"]) == (total, length)


def test_the_example_trains_briefly_in_runners(python_lope):
    settings = ["num_env_runners=2", "num_envs_per_env_runner=1", "train_batch_size=256"]
    settings += ["min_sample_timesteps_per_iteration=1"]
    brief = [f"--set=config.{setting}" for setting in settings]
    done = python_lope(
        "train", EXAMPLES / "ppo-pong.yaml", *brief, "--stop", {"training_iteration": 1}
    )
    assert "4 frames a step, no sticky actions, a stack of 4 grey 42x42" in done.stderr
    assert "256 steps" in done.stderr


class Screens(gymnasium.Env):
    def __init__(self, config):
        self.observation_space = gymnasium.spaces.Box(0, 255, config["shape"], np.uint8)
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed, options=options)
        return self.step(0)[0], {}

    def step(self, action):
        screen = self.np_random.integers(0, 256, self.observation_space.shape, np.uint8)
        return screen, float(action), False, False, {}


class Nature(nn.Module):
    """With tanh, which has no kink for rounding to fall on either side of."""

    def __init__(self):
        super().__init__()
        sizes = [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)]
        convolutions = [layer for size in sizes for layer in (nn.Conv2d(*size), nn.Tanh())]
        ending = [nn.Flatten(), nn.Linear(3136, 512), nn.Tanh(), nn.Linear(512, 4)]
        self.layers = nn.Sequential(*convolutions, *ending)

    def forward(self, screens):
        outputs = self.layers(screens.float() / 255)
        return outputs[:, :3], outputs[:, 3]


def test_the_atari_network_learns_as_pytorchs_does(tmp_path, capsys):
    # With so large an epsilon, a step is in proportion to the gradient.
    settings = {"env_config": {"shape": [4, 84, 84]}, "adam_epsilon": 1, "lr": 1, "threads": 1}
    settings |= {"train_batch_size": 104, "minibatch_size": 104, "num_epochs": 1}
    model = {"custom_model": Nature}
    native = build(model, Screens, **settings)
    assert "was converted" in capsys.readouterr().err
    start, learned = saved(native, tmp_path / "start"), trained(native, tmp_path / "native")
    forced = trained(build(model, Screens, convert=False, **settings), tmp_path / "forced")
    assert_same(learned, forced, within=2e-7)
    assert min((learned[name] - start[name]).abs().max() for name in start) > 2e-5


@pytest.mark.parametrize("place", ["first", "last"])
def test_frames_are_stacked_as_channels(place, tmp_path):
    shape = [2, 5, 4] if place == "first" else [5, 4, 2]
    trunk = [{"conv": 3, "channels": place, "activation": "tanh"}]
    model = {"num_framestacks": 3, "layers": {"trunk": trunk}}
    weights = saved(build(model, Screens, env_config={"shape": shape}), tmp_path / "saved")
    (filters,) = (tensor for tensor in weights.values() if tensor.dim() == 4)
    policy, env = Policy.load(tmp_path / "saved"), Screens({"shape": shape})
    state, frames = policy.get_initial_state(), [torch.zeros(2, 5, 4)] * 2
    for seed in range(30):
        screen = env.reset(seed=seed)[0]
        planes = torch.from_numpy(screen if place == "first" else screen.transpose(2, 0, 1))
        frames.append(planes / 255)
        hidden = nn.functional.conv2d(torch.cat(frames[-3:]), filters, padding=1).tanh()
        logits = weights["policy_head.weight"] @ hidden.flatten()
        assert policy.act(screen, state=state) == logits.argmax()


def test_a_replay_buffer_holds_each_screen_once(tmp_path):
    config = LARGE | {"min_sample_timesteps_per_iteration": 400, "num_envs_per_env_runner": 1}
    algorithm = DQN(config | {"env_config": SMALL, "seed": 1}, ASTERIX)
    episodes = algorithm.train()["env_runners"]["num_episodes_lifetime"]
    algorithm.save_to_path(tmp_path)
    algorithm.stop()
    stored = listing(tmp_path)[SLOTS]
    assert (stored["row_bytes"], transitions(tmp_path)) == (20 + 16 * 16, 400)
    assert episodes > 0
    assert stored["added"] <= 401
