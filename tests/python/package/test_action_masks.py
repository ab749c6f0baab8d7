"""Masks in the observation and in the info. The environment itself refuses an illegal action."""

import gymnasium
import numpy as np
import pytest
from env_training import algorithm, trained
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

from lope import Policy
from lope.errors import ConfigError, EnvError

SEEN = np.zeros(2, np.float32)
ACTIONS = {
    "one": spaces.Discrete(5, start=-1),
    "several": spaces.MultiDiscrete([2, 3]),
    "nested": spaces.Dict(
        a=spaces.Discrete(2), b=spaces.Box(-1, 1, (2,)), c=spaces.Tuple([spaces.Discrete(3)])
    ),
}


class Doors(gymnasium.Env):
    """One option of each choice is allowed, and after the last step none."""

    def __init__(self, place="info", action="one", spoil=None):
        self.place, self.action, self.spoil = place, action, spoil
        self.action_space = ACTIONS[action]
        self.observation_space = spaces.Box(-1, 1, (2,))
        if place == "observation":
            members = [("observation", self.observation_space)]
            members += [("action_mask", spaces.Box(0, 1, (5,), np.uint8))]
            self.observation_space = spaces.Dict(members)

    def show(self):
        counts = [5] if self.action == "one" else [2, 3]
        self.allowed = [int(self.np_random.integers(count)) for count in counts]
        parts = [np.eye(n, dtype=np.uint8)[at] for n, at in zip(counts, self.allowed, strict=True)]
        parts = [part * (self.left > 0) for part in parts]
        seen = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        if self.place == "observation":
            return {"observation": seen, "action_mask": np.concatenate(parts)}, {}
        nested = {"a": parts[0], "b": None, "c": (parts[-1],)}
        mask = {"one": parts[0], "several": tuple(parts), "nested": nested}[self.action]
        return seen, {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = int(self.np_random.integers(3, 7))
        seen, info = self.show()
        return seen, {} if self.place == "later" else info

    def step(self, action):
        if self.action == "nested":
            action = [action["a"], *action["c"]]
        assert ([action + 1] if self.action == "one" else list(action)) == self.allowed
        self.left -= 1
        seen, info = self.show()
        return seen, float(sum(self.allowed)), False, self.left == 0, self.spoil or info


@pytest.mark.parametrize("action", ACTIONS)
def test_a_mask_in_the_info_trains_as_one_in_the_observation_does(action):
    assert trained(Doors, {"action": action}) == trained(
        Doors, {"action": action, "place": "observation"}
    )


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("place", "action"), [("observation", "one"), ("info", "one"), ("info", "several")]
)
def test_a_vector_environment_gets_no_illegal_action_even_for_unused_copies(mode, place, action):
    def make():
        return VectorWrapper(SyncVectorEnv([lambda: Doors(place, action)] * 4, autoreset_mode=mode))

    with algorithm(make, batch_mode="complete_episodes") as made:
        assert 3 <= made.train()["env_runners"]["episode_len_mean"] <= 6
        assert 3 <= made.evaluate(3)["env_runners"]["episode_len_mean"] <= 6


def test_a_policy_needs_the_mask_and_keeps_to_it(tmp_path):
    with algorithm(Doors, num_env_runners=1) as made:
        made.train()
        assert made.compute_single_action(SEEN, info={"action_mask": [0, 0, 0, 1, 0]}) == 2
        assert made.compute_actions({7: SEEN}, action_mask={7: [1, 0, 0, 0, 0]}) == {7: -1}
        policy = Policy.load(made.save(tmp_path))
    assert policy.observation_space.shape == (2,)
    each, batch = np.eye(5), np.zeros((5, 2))
    infos = [{"action_mask": mask} for mask in each]
    for given in ({"action_mask": each}, {"info": {"action_mask": each}}, {"info": infos}):
        assert policy.act(batch, explore=True, **given).tolist() == [-1, 0, 1, 2, 3]
    for given, message in [
        ({}, "does not act without one"),
        ({"info": {}}, "does not act without one"),
        ({"action_mask": [1, 1]}, "has 2 elements, and the action space has 5"),
        ({"action_mask": [0] * 5}, "allows no action"),
    ]:
        with pytest.raises(ConfigError, match=message):
            policy.act(SEEN, **given)


def test_a_mask_is_refused_by_a_policy_that_would_not_keep_to_it():
    with algorithm("CartPole-v1") as made, pytest.raises(ConfigError, match="this one had none"):
        made.compute_single_action(np.zeros(4), action_mask=[1, 0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spoil": {"action_mask": [0] * 5}}, "allows no action"),
        ({"spoil": {"action_mask": [1] * 4}}, "has 4 elements"),
        ({"spoil": {"action_mask": [0, -np.inf, 0, 0, 0]}}, "1 for allowed"),
        ({"spoil": {"other": 1}}, "the info has no action_mask"),
    ],
)
def test_a_bad_mask_is_named(settings, message):
    with (
        algorithm(Doors, settings) as made,
        pytest.raises(EnvError, match=f"copy 0, step 1 of its episode: .*{message}"),
    ):
        made.train()


def test_a_mask_that_reset_did_not_announce_is_not_ignored():
    class Late(Doors):
        def step(self, action):
            return super().step(self.allowed[0] - 1)

    with (
        algorithm(Late, {"place": "later"}) as made,
        pytest.raises(EnvError, match="that of reset must have one too"),
    ):
        made.train()
