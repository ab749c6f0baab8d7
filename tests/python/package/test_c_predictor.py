"""The C API's predictor, through the shared library, against Python's Policy and NumPy."""

import subprocess

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from predictors import RefusalError, assert_acts_as_python_does, predictors
from reference_ppo import part, policy_of
from safetensors.numpy import load_file
from test_combinations import EVERYTHING, Duel, sight

from lope.algorithms import dqn, ppo, sac, td3


@pytest.fixture
def predictor(build_dir):
    with predictors(build_dir) as open_one:
        yield open_one


class Noise(gymnasium.Env):
    def __init__(self, observation_space, action_space, info=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.info = info or {}
        observation_space.seed(0)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), self.info

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, self.info


def save(folder, env, kind=ppo.PPO, *, trains=False, **config):
    made = kind({"seed": 1, "device": "cpu", "threads": 1} | config, env)
    if trains:
        made.train()
    made.save(folder)
    made.stop()
    return folder


VECTOR, NUMBERS = spaces.Box(-3, 3, (5,)), spaces.Box(np.float32([-1, 2]), np.float32([4, 3]))
SHIFTED = spaces.Tuple(
    [
        spaces.Box(0, 255, (3,), np.uint8),
        spaces.MultiDiscrete([3, 4], start=[-7, 100]),
        VECTOR,
        spaces.Discrete(3, start=1),
    ]
)
WHOLE = spaces.Dict(
    a=spaces.Discrete(4, start=-2), b=spaces.Box(-50, 50, (2,), np.int32), c=NUMBERS
)
CASES = {
    "starts and whole numbers": (ppo.PPO, SHIFTED, WHOLE, {}),
    "GRU": (ppo.PPO, VECTOR, spaces.MultiBinary(3), {"layers": [6, {"gru": 5}]}),
    "frames": (dqn.DQN, spaces.Box(0, 255, (42, 42, 1), np.uint8), spaces.Discrete(5), {}),
    "SAC": (sac.SAC, VECTOR, NUMBERS, {}),
    "TD3": (td3.TD3, spaces.Discrete(6), NUMBERS, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_actions_that_python_does(predictor, tmp_path, case):
    kind, seen, deed, model = CASES[case]
    model = {"num_framestacks": 2} if case == "frames" else model
    small = {} if kind is ppo.PPO else {"replay_buffer_config": {"capacity": 2000}}
    save(tmp_path, lambda _: Noise(seen, deed), kind, model=model, **small)
    assert_acts_as_python_does(predictor(tmp_path), tmp_path, None, seen.sample)


def test_each_policy_of_a_run_with_everything_acts_alone(predictor, tmp_path):
    save(tmp_path, Duel, **EVERYTHING)
    generator = np.random.default_rng(0)
    for name in ("ann", "bob"):
        own = predictor(tmp_path, name)
        assert_acts_as_python_does(own, tmp_path, name, lambda: sight(generator), rows=(1, 5))
    blocked = sight(generator) | {"action_mask": np.int8([1, 1, 1, 0, 0, 1, 1])}
    with pytest.raises(RefusalError, match=r"allows no action for the action's choice 1"):
        own.act([blocked], np.zeros(own.sizes.state, "u1"))


def test_a_mask_from_the_info_is_the_last_part_of_a_row(predictor, tmp_path):
    info = {"action_mask": np.ones(3, np.int8)}
    own = predictor(save(tmp_path, lambda _: Noise(VECTOR, spaces.Discrete(3), info)))
    mask = {"path": "action_mask.from_info", "kind": "bytes", "offset": 20, "shape": [3]}
    assert own.spaces["observation"]["leaves"][-1] == mask
    assert own.spaces["action"]["space"] == {"type": "Discrete", "n": 3}
    seen = [(VECTOR.sample(), allowed) for allowed in np.eye(3)]
    assert own.act(seen).tolist() == own.act(seen, seed=1).tolist() == [[0], [1], [2]]


def test_choices_are_named_in_the_spaces_own_terms(predictor, tmp_path):
    own = predictor(save(tmp_path / "near", lambda _: Noise(SHIFTED, WHOLE)))
    with pytest.raises(RefusalError, match=r"at 3 is 0, .* whole numbers from 1 to 3"):
        own.act([(*SHIFTED.sample()[:3], 0)])
    far = spaces.Discrete(3, start=2**24 - 1)
    with pytest.raises(RefusalError, match="action space has a choice that starts at 16777215"):
        predictor(save(tmp_path / "far", lambda _: Noise(VECTOR, far)))


@pytest.mark.parametrize("choices", [0, 4])
def test_it_follows_the_checkpoints_tensors_in_float64(predictor, tmp_path, choices):
    model = {"fcnet_hiddens": [64, 64], "fcnet_activation": "tanh"}
    model |= {"vf_share_layers": False, "free_log_std": True}
    deed = spaces.Discrete(choices) if choices else spaces.Box(-np.inf, np.inf, (2,))
    sizes = {"train_batch_size": 256, "min_sample_timesteps_per_iteration": 0}
    config = sizes | {"model": model, "lr": 0.01, "observation_filter": "MeanStdFilter"}
    own = predictor(save(tmp_path, lambda _: Noise(VECTOR, deed), trains=True, **config))
    tensors = load_file(next(tmp_path.rglob("state.safetensors")))
    state = {name: each.astype(float) for name, each in part(tensors, "default_policy/").items()}
    seen = np.random.default_rng(0).normal(0, 9, (40, 5)).astype("f4")
    expected = policy_of({"model": model, "env_config": {"choices": choices}}, state, seen)
    greedy = np.concatenate([own.act([each]) for each in seen])
    sampled = np.array([own.act(seen, seed=seed) for seed in range(50)])
    if choices:
        np.testing.assert_array_equal(greedy[:, 0], expected.p.argmax(-1))
        shares = (sampled == np.arange(choices)).mean(0)
        assert abs((shares - expected.p).mean(0)).max() < 0.05
    else:
        np.testing.assert_allclose(greedy, expected.mean, atol=1e-5)
        noise = (sampled - expected.mean) / np.sqrt(expected.variance)
        np.testing.assert_allclose([noise.mean(), noise.std()], [0, 1], atol=0.07)


def test_the_example_balances_its_own_pole(lope, build_dir, tmp_path):
    lope("train", "--run", "PPO", "--env", "CartPole-v1", "--seed", 1, "--threads", 1, "--out", "a")
    command = [build_dir / "examples" / "act", tmp_path / "a"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(said.split()[4]) > 200
