"""What lope evaluate --render draws, decoded by Pillow and compared with Gymnasium."""

import json
import os
import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import Lope
from filmed_envs import picture
from pettingzoo.classic.connect_four import connect_four
from PIL import Image, ImageSequence
from shuffle import threefry

from lope import Policy

BLUE, ORANGE, RED = (0x2F, 0x6F, 0xD0), (0xF0, 0x8A, 0x24), (0xD9, 0x3A, 0x3A)
YELLOW, WHITE = (0xF5, 0xC8, 0x32), (255, 255, 255)
TINY = {
    "num_env_runners": 0,
    "num_envs_per_env_runner": 2,
    "train_batch_size": 8,
    "minibatch_size": 8,
    "num_epochs": 1,
    "min_sample_timesteps_per_iteration": 8,
    "model": {"fcnet_hiddens": [4]},
}


def train(lope, env, out="run", **config):
    flags = ["--config", TINY | config, "--stop", {"training_iteration": 1}, "--threads", 1]
    lope("train", "--run", "PPO", "--env", env, "--out", out, "--seed", 1, *flags)


def decode(path, most=None):
    """Each frame with the millisecond at which it appears, and when the last one ends."""
    frames, time = [], 0
    with Image.open(path) as film:
        assert film.info["loop"] == 0
        for frame in ImageSequence.Iterator(film):
            assert frame.info["duration"] >= 20
            frames.append((time, np.asarray(frame.convert("RGB"))))
            time += frame.info["duration"]
            if len(frames) == most:
                break
    return frames, time


def at(frames, time):
    return [image for start, image in frames if start <= time + 5][-1]


def evaluate(lope, *flags, run="run", **options):
    return lope("evaluate", run, "--episodes", 1, "--render", "a.gif", *flags, **options)


def centre(image, *colours):
    """Of the pixels of those colours, from the picture's corner."""
    rows, columns = np.nonzero(sum((image == colour).all(axis=2) for colour in colours))
    return np.array([columns.mean(), rows.mean()]) + 0.5


# The middles of what shows of each body, in pixels. A hinge hides one end of a rod.
def cart_pole(state):
    hinge = np.array([300 + 110 * state[0], 140])
    pole = hinge + 57 * np.array([np.sin(state[2]), -np.cos(state[2])])
    return {(BLUE,): hinge + np.array([0, 12]), (ORANGE, RED): pole}


def pendulum(state):
    return {(ORANGE,): 200 - 82.5 * np.array([np.sin(state[0]), np.cos(state[0])])}


def acrobot(state):
    inner, outer = (np.array([np.sin(a), np.cos(a)]) for a in (state[0], state[0] + state[1]))
    return {(ORANGE,): 200 + 90 * inner + 45 * outer}


def car(state):
    slope = 1.35 * np.cos(3 * state[0])
    road = np.array([390 + 300 * state[0], 225 - 135 * np.sin(3 * state[0])])
    return {(BLUE,): road - 18 * np.array([slope, 1]) / np.hypot(1, slope)}


SCENES = {
    "CartPole-v1": (cart_pole, 20),
    "StatelessCartPole-v1": (cart_pole, 20),
    "Pendulum-v1": (pendulum, 50),
    "Acrobot-v1": (acrobot, 200),
    "MountainCar-v0": (car, 1000 / 30),
    "MountainCarContinuous-v0": (car, 1000 / 30),
}


def evaluation_key():
    """That of the first copy under --seed 0, as in src/algo/streams.h."""
    return threefry(threefry((0, 0), 5, 0), 0, 0)


def first_state(env):
    copy = threefry(evaluation_key(), 0, 0)
    draws = (np.array([*threefry(copy, 0, 0), *threefry(copy, 0, 2)]) + 0.5) / 2**31 - 1
    if "Mountain" in env:
        return np.array([0.1 * draws[0] - 0.5, 0])
    return draws[:2] * [np.pi, 1] if "Pendulum" in env else draws * (0.1 if "Acro" in env else 0.05)


def replay(env, start, policy, steps):
    """The states of Gymnasium's own environment."""
    own = gymnasium.make(env.replace("Stateless", "")).unwrapped
    own.reset()
    own.state, states = start, [start]
    observe = getattr(own, "_get_obs", None) or getattr(own, "_get_ob", lambda: own.state)
    for _ in range(steps):
        seen = np.float32(observe())[:: 2 if "Stateless" in env else 1]
        has_ended = own.step(policy.act(seen))[2]
        states.append(np.array(own.state))
        if has_ended:
            break
    return states


@pytest.mark.parametrize("env", SCENES)
def test_built_in_bodies_are_where_gymnasium_has_them(lope, tmp_path, env):
    places, step_time = SCENES[env]
    train(lope, env)
    told = evaluate(lope).stderr
    frames, _ = decode(tmp_path / "a.gif", most=31)
    states = replay(env, first_state(env), Policy.load(tmp_path / "run"), 30)
    for step in {*range(0, len(states), 6), len(states) - 1}:
        for colours, place in places(states[step]).items():
            found = centre(at(frames, step * step_time), *colours)
            assert found == pytest.approx(place, abs=2), step
    if "CartPole" in env:
        assert [(image == RED).all(axis=2).any() for _, image in frames[-2:]] == [False, True]
    assert ("first 300 steps" in told and "ends after 60 s" in told) == (env == "Acrobot-v1")


def test_each_agent_has_its_cart_and_one_that_has_failed_stays(lope, tmp_path):
    train(lope, "MultiAgentCartPole", env_config={"num_agents": 3})
    evaluate(lope)
    frames, end = decode(tmp_path / "a.gif")
    key, lengths = threefry(threefry(evaluation_key(), 0, 0), 0, 0), []
    for agent in range(3):
        start = 0.05 * (np.array([threefry(key, agent, i)[0] + 0.5 for i in range(4)]) / 2**31 - 1)
        states = replay("CartPole-v1", start, Policy.load(tmp_path / "run"), 500)
        lengths.append(len(states) - 1)
        for state, (_, image) in [(states[0], frames[0]), (states[-1], frames[-1])]:
            for colours, place in cart_pole(state).items():
                lane = image[200 * agent : 200 * (agent + 1)]
                assert centre(lane, *colours) == pytest.approx(place, abs=2)
    assert end == 20 * max(lengths) + 1000


def test_connect_four_is_the_game_that_pettingzoo_plays(lope, tmp_path):
    train(lope, "ConnectFour")
    evaluate(lope, "--explore")
    frames, _ = decode(tmp_path / "a.gif")
    game = connect_four.raw_env()
    game.reset()
    boards = [image[60:361:60, 60:421:60] for _, image in frames]
    assert (boards[0] == WHITE).all()
    for move, board in enumerate(boards[1:]):
        assert frames[move + 1][0] == 500 * (move + 1)
        assert not any(game.terminations.values())
        (column,) = np.nonzero((board != boards[move]).any(axis=2))[1]
        game.step(column)
        assert (board == np.array([WHITE, RED, YELLOW])[np.reshape(game.board, (6, 7))]).all()
    assert all(game.terminations.values())


def python_seed():
    return threefry(evaluation_key(), 0, 0)[0] >> 2


def test_gymnasiums_pictures_are_exact_and_a_missing_pygame_is_named(python_lope, tmp_path):
    train(python_lope, "gymnasium:CartPole-v1")
    evaluate(python_lope)
    frames, end = decode(tmp_path / "a.gif")
    env, policy = (
        gymnasium.make("CartPole-v1", render_mode="rgb_array"),
        Policy.load(tmp_path / "run"),
    )
    observation, _ = env.reset(seed=python_seed())
    drawn, has_ended = [env.render()], False
    while not has_ended:
        observation, _, has_ended, _, _ = env.step(policy.act(observation))
        drawn.append(env.render())
    env.close()
    assert end == 20 * (len(drawn) - 1) + 1000
    for step, image in enumerate(drawn):
        assert (at(frames, 20 * step) == image).all()

    (tmp_path / "without").mkdir()
    (tmp_path / "without" / "pygame.py").write_text("raise ImportError('no pygame')")
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "without"), os.environ["PYTHONPATH"]])}
    done = evaluate(python_lope, env=path, status=2)
    assert done.stderr.count("\n") == 1
    assert "pip install pygame-ce" in done.stderr


def test_pettingzoo_is_filmed_to_its_last_move(python_lope, tmp_path):
    train(python_lope, "pettingzoo.classic.connect_four_v3:env")
    steps = int(re.search(r"episode of (\d+)", evaluate(python_lope, "--trust").stderr)[1])
    frames, end = decode(tmp_path / "a.gif")
    assert (len(frames), end) == (steps + 1, 500 * steps + 1000)


def test_atari_is_in_colour_and_is_the_game_that_was_played(python_lope, tmp_path):
    from ale_py.vector_env import AtariVectorEnv

    settings = {"horizon": 50, "env_config": {"screen_size": 16}}
    train(python_lope, "ALE/Breakout-v5", model={"conv_filters": [[2, 4, 4]]}, **settings)
    evaluate(python_lope)
    frames, _ = decode(tmp_path / "a.gif")
    same = {"max_num_frames_per_episode": 200, "repeat_action_probability": 0.25}
    played = AtariVectorEnv("breakout", 1, img_height=16, img_width=16, **same)
    grey = AtariVectorEnv("breakout", 1, img_height=210, img_width=160, **same)
    policy = Policy.load(tmp_path / "run")
    seen, screens = (env.reset(seed=python_seed())[0] for env in (played, grey))
    for step in range(30):
        image = at(frames, step * 1000 / 15)
        assert ((image.max(axis=2) > 0) == (screens[0, -1] > 0)).all(), step
        seen, screens = (env.step(policy.act(seen))[0] for env in (played, grey))
    assert (image[..., 0] != image[..., 2]).any()


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    runner = Lope(sys.executable, folder, leading=("-P", "-m", "lope"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        train(runner, "filmed_envs:Counter")
        yield folder / "run"


@pytest.fixture
def own(python_lope, own_run):
    def run(env="Counter", status=0, **config):
        flags = ["--env", f"filmed_envs:{env}", "--set", f"config.env_config={json.dumps(config)}"]
        return evaluate(python_lope, *flags, run=own_run, status=status)

    return run


@pytest.mark.parametrize("env", ["Floats", "vector"])
def test_other_ways_to_render(own, tmp_path, env):
    own(env)
    frames, _ = decode(tmp_path / "a.gif")
    assert [time for time, _ in frames] == [0, 30, 70, 100, 130, 170, 200]
    assert all((image == picture(step)).all() for step, (_, image) in enumerate(frames))


def test_agents_that_each_play_a_copy_are_side_by_side_until_the_horizon(python_lope, own_run):
    settings = {"num_agents": 2, "metadata": {"render_fps": 10}}
    train(python_lope, "filmed_envs:Copies", env_config=settings, horizon=4)
    evaluate(python_lope, "--trust")
    frames, _ = decode(python_lope.cwd / "a.gif")
    assert [time for time, _ in frames] == [0, 100, 200, 300, 400]
    for step, (_, image) in enumerate(frames):
        assert (image == np.hstack([picture(step)] * 2)).all()


def test_scores_that_use_the_global_generator_are_unchanged(python_lope, own_run):
    flags = ["evaluate", own_run, "--trust", "--episodes", 3]
    assert python_lope.json(*flags, "--render", "a.gif") == python_lope.json(*flags)


def test_quick_steps_are_left_out_and_large_pictures_shrink(own, tmp_path):
    own(length=9, metadata={"render_fps": 200}, looks={"side": 802})
    frames, _ = decode(tmp_path / "a.gif")
    assert [(time, image[0, 0, 0]) for time, image in frames] == [(0, 0), (20, 3), (40, 7), (60, 9)]
    assert frames[0][1].shape == (401, 401, 3)
    assert tuple(frames[0][1][0, 9]) == (0, 0, 100)


def test_many_colours_are_near_and_the_file_is_bounded(own, tmp_path):
    told = own(length=10**3, looks={"side": 800, "noise": True}).stderr
    assert "a film ends before 25 MiB" in told
    assert 22 << 20 < (tmp_path / "a.gif").stat().st_size <= 25 << 20
    for step, (_, image) in enumerate(decode(tmp_path / "a.gif", most=2)[0]):
        # An even grid of 255 colours would be out by a quarter of 256 / 255^(1/3), which is 10.1.
        assert np.abs(image - picture(step, 800, noise=True).astype(int)).mean() < 11


@pytest.mark.parametrize(
    ("env", "config", "words"),
    [
        ("Blind", {}, "it does not render"),
        ("Bare", {}, "it does not render"),
        ("Words", {}, "it rendered a str"),
        ("Counter", {"metadata": {"render_modes": ["human"]}}, "no rgb_array render mode"),
    ],
)
def test_an_environment_that_cannot_render_is_refused(own, tmp_path, env, config, words):
    done = own(env, status=2, **config)
    assert done.stderr.count("\n") == 1
    assert f"filmed_envs:{env} cannot be filmed: " in done.stderr
    assert words in done.stderr
    assert list(tmp_path.iterdir()) == []
