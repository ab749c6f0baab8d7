"""Exported policies against lope's own, in ONNX Runtime and as compiled C."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exported import (
    WARNINGS,
    Onnx,
    assert_acts_as,
    assert_close,
    draw,
    environment,
    export,
    leaves,
    save,
    shake,
)
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from lope import Policy
from lope.algorithms.a2c import A2C
from lope.algorithms.dqn import DQN
from lope.algorithms.ppo import PPO
from lope.algorithms.sac import SAC
from lope.algorithms.td3 import TD3
from lope.errors import ConfigError, StorageError

VECTOR = Box(-9, 9, (5,))
FREE = Box(-np.inf, np.inf, (3,))  # shows the means as they are
BOUNDED = Box(np.float32([-2, 0, 100]), np.float32([3, 0.5, 400]))
EVERY_LEAF = Dict(
    [
        ("arm", Dict([("angles", Box(-9, 9, (2, 2))), ("load", Box(-9, 9, ()))])),
        ("bytes", Box(0, 20, (5,), np.uint8)),
        (
            "more",
            Tuple([Discrete(3, start=-1), MultiDiscrete([[2, 2], [4, 3]], start=[[0, 5]] * 2)]),
        ),
        ("bits", MultiBinary([2, 2])),
    ]
)
EVERY_ACTION = Dict(
    [
        ("gear", Discrete(3, start=-4)),
        ("push", Tuple([BOUNDED, Box(np.float32([0, -np.inf]), np.float32([np.inf, 0.1]))])),
        ("dials", MultiDiscrete([[2, 4], [4, 3]], start=[[1, 2], [3, 2**40]])),
        ("switches", MultiBinary(3)),
        ("wide", Box(-1, 1, (2, 1), np.float64)),
        ("one", Box(-7, 7, ())),
        ("whole", Box(-20, 20, (2,), np.int32)),
        ("byte", Box(0, 255, (2,), np.uint8)),
        ("flag", Box(0, 1, (2,), np.bool_)),
    ]
)
SMALL = {"fcnet_hiddens": [7, 6]}


def masked(dtype, size=7):
    mask = MultiBinary(size) if dtype is None else Box(0, 1, (size,), dtype)
    return Dict({"action_mask": mask, "seen": VECTOR})


def layered(**parts):
    return {"layers": parts}


CASES = {
    "every space": (PPO, EVERY_LEAF, EVERY_ACTION, SMALL, {}),
    "raw": (
        A2C,
        VECTOR,
        Tuple([Box(-0.5, 0.5, (2,)), Box(-1, 1, (1,), np.float16)]),
        SMALL | {"fcnet_activation": "gelu", "free_log_std": False},
        {"observation_filter": "NoFilter", "normalize_actions": False},
    ),
    "frames and a memory": (
        PPO,
        EVERY_LEAF,
        FREE,
        SMALL | {"num_framestacks": 3, "use_lstm": True, "lstm_cell_size": 5},
        {},
    ),
    "blocks": (
        PPO,
        Dict({"item": MultiDiscrete([5, 9], start=[2, 2]), "rest": VECTOR}),
        FREE,
        layered(
            encoders={"item": [{"embedding": 3}]},
            trunk=[
                {"dense": 9, "bias": False},
                {"layer_norm": True, "activation": "relu", "epsilon": 0.1},
                {"residual": [6, {"gru": 5}], "activation": "gelu"},
                "tanh",
                {"lstm": 4},
            ],
        ),
        {},
    ),
    "stacked images": (
        PPO,
        Dict({"camera": Box(0, 255, (11, 9, 3), np.uint8), "map": Box(-9, 9, (2, 5, 6))}),
        FREE,
        {"num_framestacks": 2}
        | layered(
            encoders={
                "camera": [
                    {"conv": 4, "kernel": [3, 4], "stride": [1, 2], "channels": "last"},
                    {"max_pool": [3, 2], "stride": [2, 1], "padding": [1, 0, 0, 1]},
                    {"residual": [{"conv": 4, "bias": False}]},
                ],
                "map": [
                    {"conv": 3, "kernel": 2, "padding": [3, 0, 1, 2], "channels": "first"},
                    {"mean_pool": [2, 3], "padding": [1, 1, 2, 0]},
                ],
            }
        ),
        {},
    ),
    "a grey image": (PPO, Box(0, 9, (6, 7), np.uint8), FREE, {"conv_filters": [[3, 3, 2]]}, {}),
    "a mask of bits": (PPO, masked(None), Tuple([MultiDiscrete([3, 4]), FREE]), SMALL, {}),
    "SAC": (SAC, masked(np.uint8, 3), Tuple([BOUNDED, Discrete(3)]), SMALL, {}),
    "TD3": (TD3, VECTOR, BOUNDED, SMALL | {"use_gru": True, "lstm_cell_size": 3}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_both_forms_act_as_lope_does(case, lope, tmp_path):
    kind, observation, action, model, settings = CASES[case]
    checkpoint = save(kind, environment(observation, action), tmp_path / "run", model, **settings)
    assert_acts_as(checkpoint, *export(lope, checkpoint))


@pytest.mark.parametrize(
    ("action", "after"),
    [
        (Discrete(3), []),
        (MultiDiscrete([3]), ["Reshape"]),
        (MultiDiscrete([3, 3], start=[1, -5]), ["Add"]),
        (MultiBinary(2), ["Cast"]),
    ],
)
def test_choices_go_from_argmax_to_the_output(action, after, tmp_path):
    policy = Policy.load(save(PPO, environment(VECTOR, action), tmp_path, SMALL))
    policy.export_model(tmp_path)
    in_onnx = Onnx(tmp_path / "model.onnx")
    assert_acts_as(policy, in_onnx)
    nodes = [node.op_type for node in in_onnx.model.graph.node if node.op_type != "Identity"]
    assert nodes[nodes.index("ArgMax") + 1 :] == after


def test_every_type_of_layer_is_compared_with_lope(lope, tmp_path):
    """A new one needs a case: above, or if only PyTorch makes it, in test_export_torch.py."""
    sources = "".join(map(Path.read_text, (Path(__file__).parents[3] / "src/nn").glob("*.c")))
    types = set(re.findall(r'const lope_layer_type \w+ =\s+{\s*"(\w+)"', sources))
    assert len(types) == len(
        re.findall(r"&lope_\w+_layer", sources.split("types[] =")[1].split(";")[0])
    )
    for case in ("blocks", "stacked images"):
        kind, observation, action, model, _ = CASES[case]
        checkpoint = save(kind, environment(observation, action), tmp_path / case, model)
        lope("export", checkpoint, "--c", "policy.c")
        types -= set(re.findall(r"/\* (\w+) \*/", (tmp_path / "policy.c").read_text()))
    assert types == {"action", "slice", "flatten", "unflatten"}  # only critics have the first


def dense(weights, name, inputs):
    return inputs @ weights[f"{name}.weight"].T.astype(float) + weights[f"{name}.bias"]


@pytest.mark.parametrize("dueling", [True, False])
def test_dqn_gives_q_values(dueling, lope, tmp_path):
    env = environment(masked(np.float32), MultiDiscrete([3, 4]))
    model = {"fcnet_hiddens": [6], "fcnet_activation": "tanh", "post_fcnet_hiddens": []}
    checkpoint = save(
        DQN, env, tmp_path / "run", model, dueling=dueling, observation_filter="NoFilter"
    )
    inputs, results = assert_acts_as(checkpoint, *export(lope, checkpoint))
    weights, allowed = Policy.load(checkpoint).get_weights(), inputs["observation.action_mask"] != 0
    hidden = np.tanh(dense(weights, "shared.0", inputs["observation.seen"]))
    values = dense(weights, "policy_head", hidden)
    for choice in (np.s_[:, :3], np.s_[:, 3:]) if dueling else ():
        mean = values[choice].mean(axis=1, where=allowed[choice], keepdims=True)
        values[choice] += dense(weights, "value_head", hidden) - mean
    assert_close(results[0]["action_dist_inputs"], np.where(allowed, values, -1e18))


def test_sac_gives_its_means_and_bounded_log_deviations(tmp_path):
    config = {"model": {"fcnet_hiddens": [6], "fcnet_activation": "tanh"}, "device": "cpu"}
    config |= {"observation_filter": "NoFilter", "replay_buffer_config": {"capacity": 2000}}
    with SAC(config=config, env=environment(VECTOR, BOUNDED)) as algorithm:
        policy = shake(algorithm).get_policy()
        policy.set_weights({"policy_head.bias": [0, 0, 0, -30, 0, 9]})
        policy.export_model(tmp_path)
        inputs, (outputs,) = assert_acts_as(policy, Onnx(tmp_path / "model.onnx"))
        weights = policy.get_weights()
    expected = dense(
        weights, "policy_head", np.tanh(dense(weights, "policy.0", inputs["observation"]))
    )
    expected[:, 3:] = expected[:, 3:].clip(-20, 2)
    assert_close(outputs["action_dist_inputs"], expected)


@pytest.mark.parametrize("observation", [VECTOR, Tuple([VECTOR]), Dict({"state": VECTOR})])
def test_a_mask_from_the_info_is_an_input(observation, lope, tmp_path):
    env = environment(observation, Discrete(6), {"action_mask": np.ones(6)})
    lope("export", save(PPO, env, tmp_path / "run", SMALL), "--onnx", "policy.onnx")
    assert_acts_as(tmp_path / "run", Onnx(tmp_path / "policy.onnx"), mask_size=6)


def test_bad_observations_never_give_a_forbidden_action(lope, tmp_path):
    space = Dict(masked(np.float32, 6).spaces | {"kind": Discrete(3, start=1)})
    model = SMALL | {"use_gru": True, "lstm_cell_size": 3, "fcnet_activation": "linear"}
    env = environment(space, MultiDiscrete([3, 3]))
    checkpoint = save(PPO, env, tmp_path / "run", model, observation_filter="NoFilter")
    in_onnx, source = export(lope, checkpoint)
    inputs = leaves(draw(space, np.random.default_rng(0), 7), "observation")
    mask, seen = inputs["observation.action_mask"], inputs["observation.seen"]
    mask[:] = [0, 0, 1, 0, -0.5, 0]
    seen[0, 1], seen[1, 0] = np.nan, np.inf
    inputs["observation.kind"][2:4] = [0, 4]
    mask[4, 3:] = 0
    state = np.full((7, 3), 0.25, np.float32)
    state[5] = np.nan
    before = state.copy()

    statuses, outputs = source.call(inputs, state)
    assert statuses == [1, 1, 1, 1, 2, 3, 0]
    np.testing.assert_array_equal(state[:6], before[:6])
    assert outputs["action"].tolist() == [[0, 0]] * 6 + [[2, 1]]
    assert source.function(state.ctypes.data, None, state.ctypes.data, None) == 4

    outputs = in_onnx(inputs, before)
    assert outputs["action"].tolist() == [[2, 1]] * 4 + [[2, 0]] + [[2, 1]] * 2
    assert (outputs["action_dist_inputs"][4, 3:] == np.float32(-1e18)).all()


def test_one_of_several_policies_acts_without_its_critic(lope, tmp_path):
    model = SMALL | {"num_framestacks": 2, "use_lstm": True, "lstm_cell_size": 3}
    settings = {"policies": ["agent_0", "agent_1"], "centralized_critic": True}
    checkpoint = save(PPO, "MultiAgentCartPole", tmp_path / "run", model, **settings)
    assert "agent_0, agent_1" in lope.refuses("export", checkpoint, "--onnx", "policy.onnx")
    assert "no policy c" in lope.refuses("export", checkpoint, "--c", "policy.c", "--policy", "c")
    in_onnx, source = export(lope, checkpoint, "--policy", "agent_1")
    policy = Policy.load(checkpoint, "agent_1")
    assert_acts_as(policy, in_onnx, source)
    assert in_onnx.inputs == {"observation": ["batch", 4], "state_in": ["batch", 2 * 3 + 4]}
    stored = b"".join(each.raw_data for each in in_onnx.model.graph.initializer)
    biases = {name: each for name, each in policy.get_weights().items() if ".bias" in name}
    kept = {name for name, each in biases.items() if each.tobytes() in stored}
    assert kept == {name for name in biases if name.startswith("policy")} != set(biases)
    metadata = {each.key: each.value for each in in_onnx.model.metadata_props}
    assert (metadata["policy"], metadata["env"]) == ("agent_1", "MultiAgentCartPole")
    assert json.loads(metadata["observation_space"]) == {"type": "Box", "shape": [4]}
    assert json.loads(metadata["action_space"]) == {"type": "Discrete", "n": 2}
    assert [(each.domain, each.version) for each in in_onnx.model.opset_import] == [("", 17)]


def test_users_names_stay_text(lope, tmp_path):
    keys = ["*/ #error /*", "a b", "a_b", "??/", "%s%n$@\n\\", "größe\u202e"]
    space = Dict([(key, Box(-9, 9, (1,))) for key in keys])
    checkpoint = save(PPO, environment(space, Dict({"int": FREE})), tmp_path / "run", SMALL)
    in_onnx, source = export(lope, checkpoint, name="3 *%d.v2", prefix="policy_3_d_v2")
    assert_acts_as(checkpoint, in_onnx, source)
    assert source.text.isascii()
    assert "float observation_a_b_2[1];" in source.text


def test_leaves_with_one_path_get_two_names(lope, tmp_path):
    space = Dict([("a.b", VECTOR), ("a", Dict({"b": FREE}))])
    lope("export", save(PPO, environment(space, FREE), tmp_path / "run", SMALL), "--onnx", "p.onnx")
    inputs = Onnx(tmp_path / "p.onnx").inputs
    assert inputs == {"observation.a.b": ["batch", 5], "observation.a.b_2": ["batch", 3]}


CALLER = """
#define SMALL_HEADER_ONLY
#include "small.c"
#include "small.c"
#include "large.c"
#include <stdio.h>

int main(void) {
    static float workspace[LARGE_WORKSPACE_SIZE];
    small_input near = {{0.5f, -1, 2}};
    large_input far = {{0.5f, -1, 2}};
    small_output first;
    large_output second;
    if (small_act(&near, NULL, &first, NULL) || large_act(&far, NULL, &second, workspace))
        return 1;
    printf("%.9g %.9g", first.action[0], second.action[0]);
    return large_act(&far, NULL, &second, NULL) != LARGE_MISSING_ARGUMENT;
}
"""


def test_two_sources_join_a_cpp_program_and_hold_exact_constants(lope, tmp_path):
    expected = []
    for name, hiddens in [("large", [1100]), ("small", [8])]:
        checkpoint = save(PPO, "Pendulum-v1", tmp_path / name, {"fcnet_hiddens": hiddens})
        lope("export", checkpoint, "--c", f"{name}.c", env={"LC_ALL": "de_DE.UTF-8"})
        policy = Policy.load(checkpoint)
        expected.insert(0, policy.act(np.float32([0.5, -1, 2]))[0])
    (tmp_path / "main.cpp").write_text(CALLER)

    def run(*words):
        return subprocess.run(words, cwd=tmp_path, check=True, stdout=-1, text=True).stdout

    run("gcc", "-std=c99", "-fno-pie", *WARNINGS, "-c", "small.c")
    run("g++", "-std=c++98", "-no-pie", "-fsanitize=address", *WARNINGS, "main.cpp", "small.o")
    assert_close(np.float32(run("./a.out").split()), np.array(expected))
    symbols = [line.split()[-2:] for line in run("nm", "small.o").splitlines()]
    outside = {name: kind for kind, name in symbols if kind not in "rt" and "stack_chk" not in name}
    assert outside == {"small_act": "T", "tanhf": "U"}
    literals = re.findall(r"(-?\d\.\d+e[-+]\d+)f", (tmp_path / "small.c").read_text())
    assert np.isin(policy.get_weights()["policy.0.weight"], np.float32(literals)).all()


def test_python_exports_what_the_policy_is_now(lope, tmp_path, capsys):
    config = {"model": SMALL, "device": "cpu", "policies": ["agent_0", "agent_1"]}
    with PPO(config=config, env="MultiAgentCartPole") as algorithm:
        shake(algorithm).export_policy_model(tmp_path / "new/live", policy_id="agent_1", onnx=17)
        assert "no effect" not in capsys.readouterr().err
        checkpoint = algorithm.save(tmp_path / "run")
        lope("export", checkpoint, "--onnx", "command.onnx", "--policy", "agent_1")
        loaded = Policy.load(checkpoint, "agent_1")
        algorithm.set_weights({"agent_1": algorithm.get_weights()["agent_0"]})
        algorithm.save(checkpoint)
        with pytest.raises(ConfigError, match="agent_0, agent_1"):
            algorithm.export_policy_model(tmp_path)
        with pytest.raises(StorageError, match=r"command\.onnx"):
            algorithm.export_policy_model(tmp_path / "command.onnx", "agent_0")
    loaded.export_model(tmp_path / "loaded", onnx=11)
    assert "lope writes opset 17" in capsys.readouterr().err
    for folder in ("new/live", "loaded"):
        (file,) = (tmp_path / folder).iterdir()
        assert file.name == "model.onnx"
        assert file.read_bytes() == (tmp_path / "command.onnx").read_bytes()


def test_an_export_leaves_later_checkpoints_of_a_replay_buffer_whole(tmp_path):
    config = {"model": SMALL, "device": "cpu", "min_sample_timesteps_per_iteration": 50}
    with DQN(config=config, env="CartPole-v1") as algorithm:
        algorithm.train()
        algorithm.export_policy_model(tmp_path)
        checkpoint = algorithm.save(tmp_path / "run")
    with DQN.from_checkpoint(checkpoint) as restored:
        assert_acts_as(restored.get_policy(), Onnx(tmp_path / "model.onnx"))
