"""The built-in environments against Gymnasium's, through tests/tools/step_envs.c."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import runs
from devices import DEVICES, on_every_device
from gymnasium.envs.classic_control import CartPoleEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*CartPole-v0 is out of date")

TERMINATED, TRUNCATED = 1, 2


class WithoutVelocities(CartPoleEnv):
    def __init__(self):
        super().__init__()
        self.observation_space = gymnasium.spaces.Box(-5, 5, (2,))

    def _get_obs(self):
        return np.float32(self.state)[[0, 2]]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._get_obs(), {}

    def step(self, action):
        _, *rest = super().step(action)
        return self._get_obs(), *rest


def make(env, **options):
    if env == "StatelessCartPole-v1":
        env = replace(gymnasium.spec("CartPole-v1"), id=env, entry_point=WithoutVelocities)
    return gymnasium.make(env, **options)


class Copies:
    """lope's copies of an environment. Its arrays, a row a copy, are those after the last step."""

    def __init__(self, process, count, gym):
        self.process, self.count = process, count
        self.size = gym.observation_space.shape[0]
        gym.reset(seed=0)
        self.state_size = len(gym.unwrapped.state)
        self.look()

    def read(self, dtype, *shape):
        row = np.dtype((dtype, shape))
        return np.frombuffer(self.process.stdout.read(self.count * row.itemsize), row, self.count)

    def look(self):
        self.states = self.read("f8", 4)[:, : self.state_size]
        self.observations, self.finals = self.read("f4", self.size), self.read("f4", self.size)
        self.rewards, self.endings = self.read("f4"), self.read("u4")

    def place(self, states):
        padded = np.pad(states, [(0, 0), (0, 4 - self.state_size)])
        self.process.stdin.write(b"v" + padded.tobytes())

    def step(self, actions):
        self.process.stdin.write(b"a" + actions.astype("f4").tobytes())
        self.process.stdin.flush()
        self.look()


@pytest.fixture
def copies_of(build_dir):
    @contextmanager
    def start(env, options, count, device):
        config = {"env_config": options, "num_envs_per_env_runner": count, "threads": 2}
        argv = [build_dir / "tools" / "step_envs", env, json.dumps(config), device.name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(argv, env=os.environ | device.environment, **pipes) as process:
            yield Copies(process, count, make(env, **options))
        assert process.returncode == 0

    return start


def is_discrete(gym):
    return isinstance(gym.action_space, gymnasium.spaces.Discrete)


def random_actions(gym, random, count):
    """Continuous ones are out of range half of the time."""
    if is_discrete(gym):
        return random.integers(gym.action_space.n, size=count)
    return (2 * gym.action_space.high * random.uniform(-1, 1, count)).astype("f4")


def put_in_state(gym, state):
    gym.reset()
    gym.unwrapped.state = state.copy()


def assert_same_step(gym, copies, copy, action, tolerance):
    """Steps Gymnasium as `copy` has just been stepped."""
    action = int(action) if is_discrete(gym) else np.array([action])
    observation, reward, terminated, truncated, _ = gym.step(action)
    ending = copies.endings[copy]
    assert ending == TERMINATED * terminated + TRUNCATED * truncated
    shown = (copies.finals if ending else copies.observations)[copy]
    ours, theirs = [*shown.tolist(), float(copies.rewards[copy])], [*observation.tolist(), reward]
    assert ours == pytest.approx(theirs, rel=tolerance, abs=tolerance)


def observation_of(gym):
    """What Gymnasium shows for its present state."""
    inner = gym.unwrapped
    show = getattr(inner, "_get_obs", None) or getattr(inner, "_get_ob", None)
    return show() if show else np.float32(inner.state)


def balance(states, lean=0):
    return states @ [0.05 * (lean == 0), 0.3 * (lean == 0), 3, 1] > lean


def pump(speeds):
    return np.where(speeds > 0, 2, 0)


# Ways to act on a state, besides at random. A leaning pole takes the cart off the track.
CART_POLE = [balance, lambda states: balance(states, 0.15), lambda states: balance(states, -0.15)]
POLICIES = {
    "CartPole-v0": CART_POLE,
    "CartPole-v1": CART_POLE,
    "StatelessCartPole-v1": CART_POLE,
    "Pendulum-v1": [lambda states: 3 * np.sign(states[:, 1]), lambda states: -states[:, 1]],
    "Acrobot-v1": [lambda states: pump(states[:, 3]), lambda states: pump(-states[:, 3])],
    "MountainCar-v0": [lambda states: pump(states[:, 1])],
    "MountainCarContinuous-v0": [lambda states: 1.5 * np.sign(states[:, 1]) + 0.1],
}
VARIANTS = [(env, {}) for env in POLICIES] + [
    ("CartPole-v0", {"sutton_barto_reward": True}),
    ("Pendulum-v1", {"g": 3.71}),
    ("MountainCar-v0", {"goal_velocity": 0.04}),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.05}),
]
each_variant = pytest.mark.parametrize(("env", "options"), VARIANTS, ids=str)


@on_every_device
@each_variant
def test_whole_episodes_match(copies_of, env, options, device):
    """Gymnasium is given each episode's first state, and from there only the actions.

    A balanced pole is the exception. It is unstable, so a difference in the last bit grows tenfold
    every 30 steps, and Gymnasium's state is replaced every 200.
    """
    policies, random = POLICIES[env], np.random.default_rng(1)
    gyms = [make(env, **options) for _ in range(len(policies) + 1)]
    # That car's state is single precision, so differences in rounding add up.
    tolerance = 2e-5 if env == "MountainCarContinuous-v0" else 2e-7
    endings = []
    with copies_of(env, options, len(gyms), device) as copies:
        starting = range(len(gyms))
        for step in range(1, gyms[0].spec.max_episode_steps + 20):
            for copy in starting:
                put_in_state(gyms[copy], copies.states[copy])
                first = observation_of(gyms[copy])
                np.testing.assert_allclose(copies.observations[copy], first, rtol=2e-7)
            actions = random_actions(gyms[0], random, len(gyms))
            for copy, policy in enumerate(policies):
                actions[copy] = policy(copies.states)[copy]
            copies.step(actions)
            for copy, gym in enumerate(gyms):
                # In double precision, or NumPy would round the forces to single.
                assert_same_step(gym, copies, copy, float(actions[copy]), tolerance)
                if env.endswith("CartPole-v1") and step % 200 == 0:
                    gym.unwrapped.state = copies.states[copy].copy()
            starting = np.flatnonzero(copies.endings)
            endings += list(copies.endings[starting])
    assert TRUNCATED in endings
    assert (TERMINATED in endings) == (env != "Pendulum-v1")


# As far as each state variable can go, and a little further where that is defined.
REACH = {
    "CartPole": ([-2.5, -3, -0.22, -3], [2.5, 3, 0.22, 3]),
    "Pendulum": ([-30, -8], [30, 8]),
    "Acrobot": ([-np.pi, -np.pi, -4 * np.pi, -9 * np.pi], [np.pi, np.pi, 4 * np.pi, 9 * np.pi]),
    "MountainCar": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous": ([-1.2, -0.07], [0.6, 0.07]),
}


@on_every_device
@each_variant
def test_a_step_from_anywhere_matches(copies_of, env, options, device):
    """This reaches the walls, speed limits and wrapped angles that episodes seldom do."""
    count, gym, random = 1001, make(env, **options), np.random.default_rng(2)
    low, high = np.array(REACH[gym.spec.name.removeprefix("Stateless")])
    states = low + (high - low) * random.beta(0.5, 0.5, (count, len(low)))
    actions = random_actions(gym, random, count)
    with copies_of(env, options, count, device) as copies:
        copies.place(states)
        copies.step(actions)
    for copy in range(count):
        put_in_state(gym, states[copy])
        assert_same_step(gym, copies, copy, actions[copy], 2e-7)
        if not copies.endings[copy]:
            exact = is_discrete(gym)
            assert abs(copies.states[copy] - gym.unwrapped.state).max() < (1e-9 if exact else 2e-7)
    assert copies.endings.any() == (env != "Pendulum-v1")


@pytest.mark.parametrize("env", POLICIES)
def test_episodes_start_as_gymnasiums_do(copies_of, env):
    count, gym = 4000, make(env)
    gym.reset(seed=3)
    theirs = np.array([(gym.reset(), gym.unwrapped.state)[1] for _ in range(count)])
    with copies_of(env, {}, count, DEVICES[0]) as copies:
        first, second = copies.states, np.full_like(copies.states, np.nan)
        while (waiting := np.isnan(second[:, 0])).any():
            copies.step(np.zeros(count))
            starting = waiting & (copies.endings > 0)
            second[starting] = copies.states[starting]

    spread = np.ptp(theirs, axis=0)
    for ours in [first, second]:
        gaps = abs(np.sort(ours, axis=0) - np.sort(theirs, axis=0))
        assert (gaps <= 0.05 * spread).all()
        assert (gaps[[0, -1]] <= 0.004 * spread).all()
    drawn = np.hstack([first[:, spread > 0], second[:, spread > 0]])
    correlations = np.corrcoef(np.hstack([drawn[1:], drawn[:-1]]).T)
    assert abs(correlations - np.eye(len(correlations))).max() < 5 / np.sqrt(count)


def test_the_list_agrees_with_gymnasiums_registry(lope):
    expected = []
    for env in POLICIES:
        gym = make(env)
        actions = gym.action_space
        expected.append(
            {
                "id": env,
                "agents": 1,
                "observations": gym.observation_space.shape[0],
                "actions": actions.n if is_discrete(gym) else actions.shape[0],
                "discrete": is_discrete(gym),
                "max_episode_steps": gym.spec.max_episode_steps,
                "reward_threshold": gym.spec.reward_threshold,
            }
        )
    assert [env for env in lope.json("list", "envs") if env["agents"] == 1] == expected


@pytest.mark.parametrize("env", ["Pendulum-v1", "MountainCarContinuous-v0"])
def test_action_bounds_are_gymnasiums(lope, env):
    lope(*runs.train("run", 1, env=env))
    action, space = (
        lope.json("inspect", "run")["spaces"]["action"],
        make(env).action_space,
    )
    assert (action["low"], action["high"]) == (list(space.low), list(space.high))
