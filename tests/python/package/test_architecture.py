"""The network that the spaces and the config call for, as a checkpoint's tensors show it."""

import gymnasium as gym
import numpy as np
import pytest
from env_training import algorithm, tensors_of
from gymnasium import spaces

from lope.env import MultiAgentEnv
from lope.errors import ConfigError


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


SCENE = spaces.Dict(
    action_mask=spaces.MultiBinary(2),
    arm=spaces.Dict(angles=spaces.Box(-1, 1, (3,)), tool=spaces.Discrete(5)),
    view=image(6, 7, 2),
)


def showing(space):
    class Showing(gym.Env):
        observation_space, action_space = space, spaces.Discrete(2)

        def __init__(self, config):
            pass

        def reset(self, *, seed=None, options=None):
            shown = space.sample()
            return shown | {"action_mask": np.ones(2, np.int8)} if space is SCENE else shown, {}

    return Showing


def weights(space, **model):
    with algorithm(showing(space), model=model) as made:
        return {
            name.removeprefix("default_policy/model/").removesuffix(".weight"): tensor.shape
            for name, tensor in tensors_of(made).items()
            if "/model/" in name and "weight" in name
        }


def heads(width):
    return {"policy_head": (2, width), "value_head": (1, width)}


@pytest.mark.parametrize("shape", [(84, 84, 4), (4, 84, 84)])
def test_a_screen_gets_the_nature_network(shape, capsys):
    sizes = [(32, 4, 8, 8), (64, 32, 4, 4), (64, 64, 3, 3), (512, 64 * 7 * 7)]
    expected = {f"shared_encoder.{index}": size for index, size in enumerate(sizes)}
    assert weights(image(*shape)) == expected | heads(512)
    (note,) = [line for line in capsys.readouterr().err.splitlines() if "the model" in line]
    assert f"84x84 with 4 channels {'first' if shape[0] == 4 else 'last'}" in note
    assert "conv 32 (8x8, stride 4)" in note


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 30), (20, 20, 3), (42, 42), (210, 160, 3)])
def test_an_image_of_any_size_gets_a_network_of_moderate_size(shape):
    found = weights(image(*shape))
    assert len(found["shared_encoder.0"]) == 4
    assert sum(map(np.prod, found.values())) < 4e6


def test_other_leaves_join_the_image_and_a_mask_is_no_input():
    assert weights(SCENE, fcnet_hiddens=[9]) == heads(9) | {
        "shared_encoder.view.0": (32, 2, 3, 3),
        "shared_encoder.view.1": (32, 32, 3, 3),
        "shared_encoder.view.2": (128, 32 * 6 * 7),
        "shared.0": (9, 128 + 3 + 5),
    }


def test_a_plain_model_has_no_note(capsys):
    found = weights(SCENE["arm"], fcnet_hiddens=[9], head_fcnet_hiddens=[4])
    assert found == heads(4) | {
        f"{role}{part}.0": size
        for role in ("policy", "value")
        for part, size in [("", (9, 8)), ("_branch", (4, 9))]
    }
    assert "the model" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("last", "width"),
    [
        ([5, 2, 2], 5 * 3 * 3),
        ([5, [5, 5], 1], 5),
        ([5, 5, 1, "same"], 125),
        ([5, 4, 1, "valid"], 20),
    ],
)
def test_conv_filters_are_padded_as_in_rllib(last, width):
    found = weights(image(10, 10, 1), conv_filters=[[3, 4, 2], last], vf_share_layers=False)
    assert found["policy_head"] == (2, width)
    assert found["value_encoder.0"] == (3, 1, 4, 4)


def test_memory_follows_the_hidden_layers():
    found = weights(SCENE["arm"], fcnet_hiddens=[9], use_gru=True, lstm_cell_size=4)
    assert found["policy.1.weight_ih_l0"] == found["value.1.weight_ih_l0"] == (3 * 4, 9)


def test_layers_are_named_by_their_places():
    layers = {
        "encoders": {
            "arm": [6],
            "arm.tool": [{"embedding": 4}],
            "view": [{"residual": [{"conv": 3, "stride": 2}]}, {"mean_pool": [3, 2]}],
        },
        "trunk": [[7, "layer_norm"], {"layer_norm": False}, {"residual": [5, 7]}, {"lstm": 8}],
        "policy": [3],
    }
    assert weights(SCENE, layers=layers) == {
        "shared_encoder.arm.0": (6, 3),
        "shared_encoder.arm.tool.0": (5, 4),
        "shared_encoder.view.0.0": (3, 2, 3, 3),
        "shared_encoder.view.0.shortcut": (3, 2, 1, 1),
        "shared.0": (7, 6 + 4 + 3 * 2),
        "shared.1": (7,),
        "shared.3.0": (5, 7),
        "shared.3.1": (7, 5),
        "shared.4.weight_ih_l0": (32, 7),
        "shared.4.weight_hh_l0": (32, 8),
        "policy_branch.0": (3, 8),
        "policy_head": (2, 3),
        "value_head": (1, 8),
    }


class Pair(MultiAgentEnv):
    possible_agents = agents = ("eye", "hand")

    def __init__(self, config):
        super().__init__()
        self.observation_spaces = {"eye": spaces.Dict(view=SCENE["view"]), "hand": SCENE["arm"]}
        self.action_spaces = dict.fromkeys(self.agents, spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        return {agent: space.sample() for agent, space in self.observation_spaces.items()}, {}

    def step(self, actions):
        return self.reset()[0], dict.fromkeys(actions, 1.0), {"__all__": True}, {}, {}


@pytest.mark.parametrize(
    "model", [{"conv_filters": [[3, 2, 2]]}, {"layers": {"encoders": {"view": [{"conv": 3}]}}}]
)
def test_a_centralised_critic_has_encoders_for_the_other_agents(model):
    roles = {"policies": ["eye", "hand"], "policy_mapping_fn": lambda agent, *_, **__: agent}
    with algorithm(Pair, model=model, centralized_critic=True, **roles) as made:
        made.train()
        names = [name for name in tensors_of(made) if "/model/" in name and "encoder" in name]
    assert {name.removesuffix(".0.bias") for name in names if name.endswith("bias")} == {
        "eye/model/policy_encoder.0.view",
        "eye/model/value_encoder.0.view",
        "eye/model/value_encoder.1.view",
        "hand/model/value_encoder.1.view",
    }


def test_a_list_alone_takes_the_whole_observation():
    layers = [{"conv": 4, "kernel": 2, "padding": "valid", "channels": "first"}, 5]
    expected = {"shared.0": (4, 6, 2, 2), "shared.1": (5, 4 * 6 * 1)}
    assert weights(SCENE["view"], layers=layers) == expected | heads(5)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"encoders": {"veiw": [4]}}, "key veiw, .* has: action_mask, arm.angles, arm.tool, view"),
        ([{"conv": 4}], "shared.0 needs an image.*under encoders"),
        ({"encoders": {"arm.angles": [{"embedding": 4}]}}, "needs one Discrete"),
        ({"encoders": {"view": [{"max_pool": 7}]}}, "kernel of 7, and its input is only 6x7"),
    ],
)
def test_layers_that_do_not_fit_the_observation_are_refused(layers, message):
    with pytest.raises(ConfigError, match=message):
        weights(SCENE, layers=layers)


@pytest.mark.parametrize("shape", [(7,), (4, 5, 2)])
def test_bytes_are_divided_by_their_upper_bound(shape):
    def value(high, shown):
        with algorithm(showing(spaces.Box(0, high, shape, np.uint8)), model={}) as made:
            policy = made.get_policy()
            assert (policy.observation_space.high == np.max(high)).all()
            return policy.compute_single_action(shown)[2]["vf_preds"]

    board = np.random.default_rng(0).integers(0, 2, shape, np.uint8)
    expected = value(255, 255 * board)
    assert abs(expected - value(255, board)) > 0.01
    assert value(1, board) == pytest.approx(expected, abs=1e-5)
    assert value(2 + board, 3 * board) == pytest.approx(expected, abs=1e-5)


def test_a_mask_that_would_not_be_obeyed_is_refused():
    nested = spaces.Dict(me=spaces.Dict(action_mask=spaces.MultiBinary(2), x=spaces.Discrete(3)))
    with pytest.raises(ConfigError, match=r"has me\.action_mask, but .* outermost Dict"):
        weights(nested)
    assert weights(nested, layers={"encoders": {"me.action_mask": [5]}})["policy_head"] == (2, 8)


def test_a_setting_that_the_spaces_leave_idle_gets_a_warning(capsys):
    weights(SCENE, conv_filters=[[3, 2, 2]], fcnet_hiddens=[9])
    assert "no effect" not in capsys.readouterr().err
    weights(SCENE["arm"], conv_filters=[[3, 2, 2]])
    assert "conv_filters has no effect" in capsys.readouterr().err
    weights(SCENE["view"], fcnet_hiddens=[9])
    assert "fcnet_hiddens has no effect" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([{"conv": 256}] * 600, "more than 268435456 values"),
        ([{"conv": 256}, 65536], "shared.1' brings the model to more than 1073741824 parameters"),
    ],
)
def test_a_model_too_large_to_address_is_refused(layers, message):
    with pytest.raises(ConfigError, match=message):
        weights(image(256, 256, 1), layers=layers)


@pytest.mark.parametrize(
    ("common", "own", "first"),
    [
        ({"fcnet_hiddens": [9], "use_lstm": True}, {"layers": [5]}, ("shared.0", 5)),
        ({"layers": {"policy": [9]}}, {"layers": {"trunk": [5]}}, ("shared.0", 5)),
        ({"layers": [9]}, {"fcnet_hiddens": [5]}, ("policy.0", 5)),
        ({"use_lstm": True}, {"use_gru": True, "fcnet_hiddens": [5]}, ("policy.0", 5)),
    ],
)
def test_a_policys_own_network_replaces_the_runs(common, own, first):
    policies = {"eye": {}, "hand": {"config": {"model": own}}}
    with algorithm(Pair, model=common, policies=policies) as made:
        tensors = tensors_of(made)
    assert tensors[f"hand/model/{first[0]}.bias"].shape == (first[1],)
    assert "hand/model/policy_branch.0.bias" not in tensors
