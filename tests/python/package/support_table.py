"""The support table of docs/algorithms.md, and a tiny run that tries one of its cells."""

import copy
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from lope import Policy
from lope.algorithms import Algorithm
from lope.env import MultiAgentEnv
from lope.errors import ConfigError
from lope.tune.registry import get_trainable_cls

PAGE = (Path(__file__).parents[3] / "docs" / "algorithms.md").read_text()
_, _TABLE, _REASONS = (
    [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    for table in re.findall(r"(?:^\|.*\n)+", PAGE, re.MULTILINE)
)
RUNS = _TABLE[0][1:]
CELLS = {name: dict(zip(RUNS, cells, strict=True)) for name, *cells in _TABLE[2:]}
REFUSALS = {f"no ({number})": message for number, message, _ in _REASONS[2:]}
TORCH_ROWS = {"PyTorch model, converted": True, "PyTorch model, unconverted": False}
REPLAY = {"DQN", "SAC", "TD3", "DDPG"}

NUMBERS = spaces.Box(-1, 1, (3,))
BOUNDED = spaces.Box(np.float32([-2, 3]), np.float32([2, 4]))
CHOICES = spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)])
BOTH = spaces.Dict(aim=BOUNDED, move=CHOICES)


def widest_action(run):
    if run in ("TD3", "DDPG"):
        return spaces.Dict(aim=BOUNDED, push=spaces.Tuple([spaces.Box(0, 1, (1,))]))
    return spaces.Dict(move=CHOICES) if run == "DQN" else BOTH


def tiny(run, **more):
    """An iteration is 32 steps, and has a few gradient steps."""
    config = {"num_envs_per_env_runner": 2, "rollout_fragment_length": 8, "lr": 0.01}
    config |= {"min_sample_timesteps_per_iteration": 32, "device": "cpu", "threads": 1}
    if run != "A3C":
        config["train_batch_size"] = 16
    if run in REPLAY:
        config |= {"buffer_size": 200, "learning_starts": 8, "training_intensity": 2, "n_step": 2}
        config["exploration_config"] = {"random_timesteps": 8}
    model = {"fcnet_activation": "tanh", "max_seq_len": 4, **more.pop("model", {})}
    if "layers" not in model:
        model["fcnet_hiddens"] = [8]
    return config | {"model": model} | more


class Noise(gymnasium.Env):
    """It shows random observations, and fails on an action that its space or mask forbids."""

    def __init__(self, observations, actions, is_masked=False):
        self.own_space, self.action_space = copy.deepcopy(observations), actions
        self.is_masked = is_masked
        self.observation_space = observations
        if is_masked:
            self.observation_space = spaces.Dict(
                action_mask=spaces.MultiBinary(3 + 2 * 2), observations=observations
            )

    def show(self):
        own = self.own_space.sample()
        if not self.is_masked:
            return own
        parts = [self.np_random.permutation(part) for part in ([0, 1, 1], [0, 1], [1, 1])]
        self.mask = np.concatenate(parts).astype(np.int8)
        return {"action_mask": self.mask, "observations": own}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.own_space.seed(int(self.np_random.integers(2**31)))
        self.left = int(self.np_random.integers(3, 8))
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        if self.is_masked:
            way, bits = action["move"]
            assert self.mask[[way, 3 + bits[0], 5 + bits[1]]].all()
        self.left -= 1
        reward, is_over = float(self.np_random.normal()), self.left == 0
        is_cut = is_over and reward > 0
        return self.show(), reward, is_over and not is_cut, is_cut, {}


class Turns(MultiAgentEnv):
    """Two agents take turns at one game."""

    possible_agents = ("ann", "bob")

    def __init__(self, game):
        self.game = game
        self.observation_space, self.action_space = game.observation_space, game.action_space

    def reset(self, *, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {"ann": self.game.reset(seed=seed)[0]}, {}

    def step(self, actions):
        ((mover, action),) = actions.items()
        other = "bob" if mover == "ann" else "ann"
        seen, reward, terminated, truncated, _ = self.game.step(action)
        rewards = {mover: reward, other: -reward}
        return {other: seen}, rewards, {"__all__": terminated}, {"__all__": truncated}, {}


def try_cell(row, run, folder, observations=NUMBERS, actions=None, is_masked=False, **settings):
    """Either it is refused as the table says, or it learns, is restored and acts."""
    actions = widest_action(run) if actions is None else actions

    def game(_=None):
        return Noise(observations, actions, is_masked)

    env = (lambda _: Turns(game())) if "policies" in settings else game
    kind, config = get_trainable_cls(run), tiny(run, num_env_runners=0, **settings)
    if CELLS[row][run] != "yes":
        with pytest.raises(ConfigError, match=REFUSALS[CELLS[row][run]]):
            kind(config, env)
        return

    with kind(config, env) as algorithm:
        before = algorithm.get_weights()
        for _ in range(3):
            result = algorithm.train()
        after = algorithm.get_weights()
        assert algorithm.evaluate(1)["env_runners"]["num_episodes"] == 1
        algorithm.save(folder)
    assert ("past" in result.get("policy_reward_mean", {})) == ("self_play" in settings)
    for policy, tensors in after.items():
        unused = "value." if run in REPLAY - {"DQN"} else "none"  # of a PyTorch model
        still = [name for name in tensors if (tensors[name] == before[policy][name]).all()]
        assert [name for name in still if not name.startswith(unused)] == []

    with Algorithm.from_checkpoint(folder, device="cpu", threads=1) as restored:
        assert type(restored) is kind
        np.testing.assert_equal(restored.get_weights(), after)
        name = next(iter(after))
        play(game(), restored.get_policy(name), Policy.load(folder, name))
        assert restored.train()["training_iteration"] == 4


def play(game, live, loaded):
    """The two agree, and the game accepts what they do, whether or not they explore."""
    states = [live.get_initial_state() for _ in range(3)]
    seen = game.reset(seed=1)[0]
    for explores in (False, True) * 4:
        best = loaded.act(seen, state=states[0])
        assert repr(best) == repr(live.act(seen, state=states[1]))
        drawn = live.act(seen, explore=True, state=states[2])
        seen = game.step(drawn if explores else best)[0]
