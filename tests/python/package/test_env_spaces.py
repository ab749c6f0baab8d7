"""Gymnasium's spaces as JSON, and their values in rows."""

import numpy as np
import pytest
from gymnasium import spaces

from lope._envs.spaces import Rows, both_to_json, from_json, to_json
from lope.errors import ConfigError, EnvError

NESTED = spaces.Dict(
    [
        ("view", spaces.Box(0, 255, (2, 3), np.uint8)),
        ("arm", spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(-1, 1, (2,), np.float64)])),
        ("keys", spaces.MultiBinary(2)),
    ]
)
SPACES = [
    spaces.Box(np.float32([-np.inf, 0]), np.float32([1, np.inf])),
    spaces.Box(-0.1, 0.1, (2, 2), np.float64),
    spaces.Box(-3, 4, (3,), np.int16),
    spaces.Box(0, 255, (2,), np.uint8),
    spaces.Box(-1, 1, ()),
    spaces.Discrete(4),
    spaces.Discrete(4, start=-2),
    spaces.MultiDiscrete([[2, 3], [4, 5]], np.int32, start=[[0, 1], [-1, 0]]),
    spaces.MultiBinary([2, 2]),
    NESTED,
]


def rows_for(observation=SPACES[0], action=SPACES[5]):
    return Rows(both_to_json(observation, action))


def nested_value():
    return {"view": np.arange(6).reshape(2, 3), "arm": (1, [0.5, -0.25]), "keys": [1, 0]}


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_a_space_survives_json(space):
    assert from_json(to_json(space)) == space


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_actions_are_members_of_their_space(space):
    rows = rows_for(action=space)
    filled = np.ones((2, rows.action_words), np.float32)
    for action in [rows.unpack_action(filled[0]), *rows.action_reader(filled)()]:
        assert space.contains(action)
        assert type(action) is type(space.sample())
        assert getattr(action, "dtype", None) == space.dtype
        assert not np.shares_memory(np.asarray(action), filled)


def test_a_row_holds_numbers_then_choices_then_bytes():
    rows = rows_for(NESTED)
    row = np.zeros(rows.observation_words, np.float32)
    rows.pack_observation(nested_value(), row)
    assert row[:5].tolist() == [0.5, -0.25, 2, 1, 0]
    assert row[5:].tobytes() == bytes([0, 1, 2, 3, 4, 5, 0, 0])

    batch = np.zeros((2, rows.observation_words), np.float32)
    view = np.stack([np.full((2, 3), 9), nested_value()["view"]])
    arm = ([-1, 1], [[0, 0], [0.5, -0.25]])
    rows.pack_observations({"view": view, "arm": arm, "keys": [[0, 0], [1, 0]]}, batch)
    assert batch[1].tobytes() == row.tobytes()


def test_actions_come_back_in_their_structure():
    row = np.float32([0.4, 1.6, 2, 3, 4, 300, 0.5, -0.25, 0, 0, 1])
    action = rows_for(action=NESTED).unpack_action(row)
    assert list(action) == ["view", "arm", "keys"]
    assert action["view"].tolist() == [[0, 2, 2], [3, 4, 255]]
    assert (action["arm"][0], action["arm"][1].tolist()) == (-1, [0.5, -0.25])
    assert action["keys"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keys": [1]}, r"at keys has shape \(1,\), and its space has \(2,\)"),
        ({"arm": (1, None)}, "at arm.1 is None"),
        ({"arm": (1,)}, "at arm has 1 members, and its space has 2"),
        ({"arm": 4}, "at arm is of type int, and its space is a Tuple"),
        ({"view": [[0, 0, 0], [0, 256, 0]]}, r"element \[1, 1\] of the observation at view is 256"),
        ({"view": [[0, 0, 0], [0]]}, "at view has parts of different shapes"),
        ({"leg": 0}, "has the keys .*'leg'"),
    ],
)
def test_a_value_of_the_wrong_form_is_named(change, message):
    rows = rows_for(NESTED)
    with pytest.raises(EnvError, match=message):
        rows.pack_observation(nested_value() | change, np.zeros(7, np.float32))


@pytest.mark.parametrize("space", [spaces.Text(4), spaces.Sequence(spaces.Discrete(2))])
def test_other_spaces_are_refused_by_name(space):
    with pytest.raises(ConfigError, match=f"observation space at a.0 is a {type(space).__name__}"):
        rows_for(spaces.Dict({"a": spaces.Tuple([space])}))


@pytest.mark.parametrize("high", [[1], [1, 2, 3], [[1], [2]], "1", [1, "2"]])
def test_bounds_that_do_not_fit_are_refused(high):
    box = {"type": "Box", "shape": [2], "low": -1}
    with pytest.raises(ConfigError, match="action space needs as its low and its high one number"):
        Rows({"observation": box, "action": box | {"high": high}})
    with pytest.raises(ConfigError, match="range is empty"):
        Rows({"observation": box, "action": box | {"high": -2}})
