"""Any nest of spaces reaches the network as Gymnasium flattens it, and comes back as an action."""

import gymnasium
import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from properties import examples

from lope._envs.spaces import Rows, both_to_json, from_json, to_json
from lope.algorithms.ppo import PPOConfig

SHAPES = st.lists(st.integers(1, 3), max_size=3).map(tuple)
KEYS = st.text("abZ_1é ", min_size=1, max_size=2)


@st.composite
def boxes(draw):
    dtype = draw(st.sampled_from([np.float32, np.float64, np.int8, np.int64, np.uint8]))
    low = 0 if dtype is np.uint8 else draw(st.integers(-9, 0))
    return spaces.Box(low, draw(st.integers(1, 100)), draw(SHAPES), dtype)


@st.composite
def multi_discretes(draw):
    shape = draw(SHAPES.filter(bool))
    size = int(np.prod(shape))
    counts, starts = (
        np.reshape(draw(st.lists(numbers, min_size=size, max_size=size)), shape)
        for numbers in (st.integers(1, 4), st.integers(-3, 3))
    )
    return spaces.MultiDiscrete(counts, start=starts)


def around(inner):
    members = st.dictionaries(KEYS, inner, min_size=1, max_size=3)
    return st.one_of(
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
        members.map(spaces.Dict),  # sorted by key
        members.map(lambda named: spaces.Dict(list(named.items()))),  # in the order given
    )


LEAVES = st.one_of(
    boxes(),
    multi_discretes(),
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    SHAPES.filter(bool).map(lambda shape: spaces.MultiBinary(shape if shape[1:] else shape[0])),
)
SPACES = st.recursive(LEAVES, around, max_leaves=5)


def as_documented(space, value):
    """Where lope differs from Gymnasium: it scales bytes, and a MultiBinary is one-hot."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = list(space.keys() if isinstance(space, spaces.Dict) else range(len(space)))
        members, values = zip(*(as_documented(space[key], value[key]) for key in keys), strict=True)
        return spaces.Tuple(members), values
    if isinstance(space, spaces.MultiBinary):
        return spaces.MultiDiscrete(np.full(space.shape, 2)), value
    if space.dtype == np.uint8:
        return spaces.Box(0, 1, space.shape), value / space.high.max()
    return space, value


@examples(40)
@given(SPACES)
def test_a_linear_policy_sees_what_gymnasium_flattens(space):
    space.seed(0)

    class Shown(gymnasium.Env):
        observation_space, action_space = space, spaces.Box(-np.inf, np.inf, (3,))

        def __init__(self, config=None):
            pass

        def reset(self, *, seed=None, options=None):
            return space.sample(), {}

    settings = {"num_env_runners": 0, "num_envs_per_env_runner": 1, "threads": 1, "device": "cpu"}
    settings |= {"observation_filter": "NoFilter", "model": {"layers": {"trunk": ["flatten"]}}}
    algorithm = PPOConfig().environment(Shown).update_from_dict(settings).build()
    try:
        weights = algorithm.get_weights()
        tensors = weights["default_policy"]
        (name,) = (name for name in tensors if name.endswith("policy_head.weight"))
        tensors[name] = np.random.default_rng(0).normal(size=tensors[name].shape).astype(np.float32)
        algorithm.set_weights(weights)
        for _ in range(3):
            observation = space.sample()
            expected = tensors[name] @ spaces.flatten(*as_documented(space, observation))
            action = algorithm.compute_single_action(observation, explore=False)
            np.testing.assert_allclose(action, expected, rtol=1e-4, atol=1e-3)
    finally:
        algorithm.stop()


@examples(60)
@given(SPACES)
def test_a_space_and_its_actions_come_back_as_they_were(space):
    assert from_json(to_json(space)) == space
    space.seed(0)
    rows = Rows(both_to_json(spaces.Discrete(2), space))
    # A row holds float32.
    value = spaces.unflatten(space, spaces.flatten(space, space.sample()).astype(np.float32))
    row = np.full(rows.action_words, np.nan, np.float32)
    rows._action.pack(value, row)
    assert np.isfinite(row).all()  # the leaves fill the row
    action = rows.unpack_action(row)
    assert action in space
    np.testing.assert_array_equal(spaces.flatten(space, action), spaces.flatten(space, value))
